"""Quadratic cost of static rate feedback on two coupled oscillators."""
import numpy as np

A = np.array([[0, 0, 1, 0], [0, 0, 0, 1], [-3, 1, 0, 0], [1, -2, 0, 0]], float)
B = np.eye(4)[:, 2:]
C = B.T


def cost_and_grad(K, Q, R):
    from scipy.linalg import solve_continuous_lyapunov as lyap

    F = K @ C
    closed = A - B @ F
    P = lyap(closed.T, -(Q + F.T @ R @ F))
    L = lyap(closed, -np.eye(4))
    return np.trace(P), 2 * (R @ F - B.T @ P) @ L @ C.T


def example():
    rng = np.random.default_rng(115)
    return 2e-4 * np.eye(2) + 2e-5 * rng.standard_normal((2, 2)), np.diag([1.0, 2.0, 0.5, 0.5]), 0.1 * np.eye(2)
