"""The judge's temperature, fitted to the votes of a finished run."""

import math

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from mootlab.analysis.herding import forecasts

LOWEST, HIGHEST = 0.05, 20


def fit_temperature(voters: pd.DataFrame) -> float:
    """Minimises the mean log loss. It may have several dips, so a grid finds the one to descend."""

    def loss(log_temperature: float) -> float:
        return float(forecasts(voters, math.exp(log_temperature)).log_loss.mean())

    grid = np.linspace(math.log(LOWEST), math.log(HIGHEST), 25)
    best = int(np.argmin([loss(point) for point in grid]))
    found = minimize_scalar(loss, bounds=(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]))
    # Where the votes say nothing of the temperature, it stays at 1.
    return round(math.exp(found.x), 4) if found.fun < loss(0) - 1e-9 else 1.0
