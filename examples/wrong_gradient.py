"""A network with one mistake in its backward pass. Find it with: gradtwin verify examples/wrong_gradient.py"""

import numpy as np


def g(z):
    return 1 / (1 + np.exp(-z))


def g_prime(z):
    return g(z) * (1 - g(z))


def cost_and_grad(params, X, y):
    z1 = X @ params["W1"]
    a1 = g(z1)
    residual = a1 @ params["W2"] - y
    cost = np.sum(residual**2) / (2 * len(X))

    d2 = residual / len(X)
    da1 = d2 @ params["W2"].T
    dz1 = da1 * g_prime(a1)
    return cost, {"W1": X.T @ dz1, "W2": a1.T @ d2}


def example():
    rng = np.random.default_rng(0)
    params = {"W1": rng.normal(size=(3, 5)), "W2": rng.normal(size=(5, 2))}
    return params, rng.normal(size=(20, 3)), rng.normal(size=(20, 2))
