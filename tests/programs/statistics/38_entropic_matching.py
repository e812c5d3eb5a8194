"""Move a point cloud towards a target under entropic optimal transport."""
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp


class Transport:
    def __init__(self, eps):
        self.eps = eps
        self.g = None

    def solve(self, C):
        n, m = C.shape
        g = np.zeros(m) if self.g is None else self.g
        for _ in range(5000):
            f = -self.eps * (logsumexp((g - C) / self.eps, axis=1) - np.log(m))
            new = -self.eps * (logsumexp((f[:, None] - C) / self.eps, axis=0) - np.log(n))
            done = np.abs(new - g).max() < 1e-10
            g = new
            if done:
                break
        self.g = g
        return f.mean() + g.mean(), np.exp((f[:, None] + g - C) / self.eps) / (n * m)


solver = Transport(eps=1.0)


def cost_and_grad(points, target):
    value, plan = solver.solve(cdist(points, target, "sqeuclidean"))
    return value, 2 * (plan.sum(1, keepdims=True) * points - plan @ target)


def example():
    rng = np.random.default_rng(9)
    return rng.normal(size=(5, 2)), 0.8 * rng.normal(size=(7, 2)) + 0.5
