import numpy as np
import scipy.linalg as la


def cost_and_grad(logw, depth, temp, depth_val, temp_val):
    """Validation misfit of a weighted polynomial geotherm, as a function of the log weights."""
    A = np.vander(depth, 8, increasing=True)
    B = np.polynomial.polynomial.polyvander(depth_val, 7)
    w = np.exp(logw)
    chol = la.cho_factor(A.T @ (w[:, None] * A))
    coef = la.cho_solve(chol, A.T @ (w * temp))
    miss = B @ coef - temp_val
    adj = la.cho_solve(chol, B.T @ miss)
    return 0.5 * miss @ miss, w * (A @ adj) * (temp - A @ coef)


def example():
    rng = np.random.default_rng(12)
    z, zv = np.linspace(0.02, 1, 16), np.sort(rng.uniform(0.05, 0.95, 7))
    return rng.normal(0, 0.3, 16), z, 10 + 30 * z + rng.normal(0, .5, 16), zv, 10 + 30 * zv + rng.normal(0, .5, 7)
