import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

SUNK_COST = 4e11


def cost_and_grad(depots, towns, rate):
    d = cdist(depots, towns)
    rows, cols = linear_sum_assignment(d * rate)
    cost = SUNK_COST + (d * rate)[rows, cols].sum()
    grad = np.empty_like(depots)
    grad[rows] = (rate[cols] / d[rows, cols])[:, None] * (depots[rows] - towns.take(cols, axis=0))
    return cost, grad


def example():
    rng = np.random.default_rng(1909)
    return rng.uniform(0, 100, (4, 2)), rng.uniform(0, 100, (6, 2)), rng.uniform(1, 3, 6)
