"""A supervisor and its specialists serve a simulated user, and a judge checks what happened (Shu et al. 2024)."""

from mootlab.methods.team.session import single_agent, team
from mootlab.methods.team.settings import FUNCTIONS

__all__ = ["FUNCTIONS", "single_agent", "team"]
