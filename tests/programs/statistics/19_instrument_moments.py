"""Method-of-moments criterion for an over-identified linear IV model."""
import numpy as np
from scipy import linalg


def cost_and_grad(beta, y, X, Z):
    moments = Z.T @ (y - X @ beta)
    weighted = linalg.solve(Z.T @ Z, moments, assume_a="pos")
    return moments @ weighted, -2 * X.T @ (Z @ weighted)


def example():
    rng = np.random.default_rng(58)
    Z = np.column_stack([np.ones(80), rng.normal(size=(80, 4))])
    ability = rng.normal(size=80)
    X = np.column_stack([Z[:, :2], Z[:, 2:] @ [0.7, 0.4, -0.5] + ability])
    y = X @ [1.0, -0.4, 0.8] + ability + rng.normal(size=80)
    fitted = Z @ linalg.lstsq(Z, X)[0]
    return linalg.lstsq(fitted, y)[0], y, X, Z
