"""Compliance of a steel truss as a function of the bar areas."""
import numpy as np
from scipy.linalg import cho_factor, cho_solve

YOUNG = 2.1e11
NODES = np.array([[0, 0], [0, 1], [1.5, 0], [1.5, 1], [3, 0], [3, 1]], float)
BARS = [(0, 2), (1, 3), (0, 3), (1, 2), (2, 3), (2, 4), (3, 4), (3, 5), (4, 5)]


def bar(a, b):
    span = NODES[b] - NODES[a]
    length = np.hypot(*span)
    return [2 * a, 2 * a + 1, 2 * b, 2 * b + 1], np.r_[-span, span] / length, length


def cost_and_grad(areas, load):
    K = np.zeros((12, 12))
    elements = [bar(*ends) for ends in BARS]
    for A, (dofs, c, L) in zip(areas, elements):
        K[np.ix_(dofs, dofs)] += YOUNG * A / L * np.outer(c, c)
    u = np.zeros(12)
    u[4:] = cho_solve(cho_factor(K[4:, 4:]), load[4:])
    return load @ u, np.array([-YOUNG / L * (c @ u[dofs]) ** 2 for dofs, c, L in elements])


def example():
    load = np.zeros(12)
    load[9] = -2.5e4
    return np.random.default_rng(113).uniform(5e-5, 6e-4, len(BARS)), load
