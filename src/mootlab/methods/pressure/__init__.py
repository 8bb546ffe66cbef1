"""Herding under peer pressure, and ACM-ICL's defence against it."""

from mootlab.methods.pressure import acm_icl, baselines, traces

__all__ = ["acm_icl", "baselines", "traces"]
