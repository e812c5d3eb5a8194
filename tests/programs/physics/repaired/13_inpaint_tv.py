"""Inpainting with smoothed isotropic total variation on a periodic grid."""
import numpy as np


def magnitude(gx, gy, eps=1e-12):
    return np.sqrt(gx * gx + gy * gy + eps)


def differences(u):
    return np.roll(u, -1, 1) - u, np.roll(u, -1, 0) - u


def energy(u, seen, known, lam, eps):
    gx, gy = differences(u)
    return 0.5 * np.sum((u - seen)[known] ** 2) + lam * magnitude(gx, gy, eps).sum()


def energy_gradient(u, seen, known, lam, eps):
    gx, gy = differences(u)
    norm = magnitude(gx, gy, eps)
    px, py = gx / norm, gy / norm
    divergence = px - np.roll(px, 1, 1) + py - np.roll(py, 1, 0)
    return known * (u - seen) - lam * divergence


def cost_and_grad(u, *data):
    return energy(u, *data), energy_gradient(u, *data)


def example():
    rng = np.random.default_rng(204)
    return rng.random((7, 8)), rng.random((7, 8)), rng.random((7, 8)) < 0.6, 0.2, 1e-8
