"""Logistic regression in the two forms that `gradtwin verify` takes. Run this file to store its inputs in point.npz."""

import numpy as np


def loss(w, X, y):
    z = X @ w
    return np.mean(np.logaddexp(0, z) - y * z)


def slope(w, X, y):
    return X.T @ (1 / (1 + np.exp(-X @ w)) - y) / len(y)


def cost_and_grad(w, X, y):
    return loss(w, X, y), slope(w, X, y)


def example():
    rng = np.random.default_rng(0)
    return rng.normal(size=20), rng.normal(size=(500, 20)), rng.integers(2, size=500)


if __name__ == "__main__":
    np.savez("point.npz", **dict(zip(["w", "X", "y"], example(), strict=True)))
