"""Restricted likelihood of a variance-components model for calibration runs."""
import numpy as np
from scipy.linalg import cho_factor, cho_solve


def cost_and_grad(log_var, X, designs, y):
    n = len(y)
    parts = [np.exp(s) * (Z @ Z.T) for s, Z in zip(log_var, designs)]
    cv = cho_factor(sum(parts), lower=True)
    ViX = cho_solve(cv, X)
    info = X.T @ ViX
    P = cho_solve(cv, np.eye(n)) - ViX @ np.linalg.solve(info, ViX.T)
    Py = P @ y
    value = np.log(np.diag(cv[0])).sum() + 0.5 * np.linalg.slogdet(info)[1] + 0.5 * y @ Py
    return value, np.array([0.5 * (np.sum(P * G) - Py @ G @ Py) for G in parts])


def example():
    rng = np.random.default_rng(77)
    unit = np.kron(np.eye(4), np.ones((5, 1)))
    t = np.tile(np.linspace(0, 2, 5), 4)
    designs = [unit, unit * t[:, None], np.eye(20)]
    y = 0.5 * t + unit @ rng.normal(size=4) + designs[1] @ rng.normal(size=4) + 1e-4 * rng.normal(size=20)
    return np.array([0.4, -0.2, -18.0]), np.column_stack([np.ones(20), t]), designs, y
