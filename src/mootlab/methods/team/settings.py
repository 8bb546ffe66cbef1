"""The keys of the `team` and `single_agent` conditions."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from mootlab.options import Options, Registry

FUNCTIONS: Registry[Callable[..., Any]] = Registry("function")


class Work(Options):
    max_user_turns: Annotated[int, Field(ge=1, le=100)] = 5
    max_steps: Annotated[int, Field(ge=1, le=100)] = 10  # an agent's turns for one message; the last must answer it
    max_parallel: Annotated[int, Field(ge=1, le=100)] = 8  # calls and messages in one step
    tool_calls: Literal["auto", "native", "structured"] = "auto"
    bind: dict[str, Annotated[str, AfterValidator(FUNCTIONS.known)]] = {}  # tool: a name in FUNCTIONS
    tool_timeout: PositiveFloat = 60


class Teamwork(Work):
    payload_referencing: bool = True
    routing: bool = False
