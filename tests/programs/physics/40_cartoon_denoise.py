"""Anisotropic total-variation denoising, started from a posterised copy."""
import numpy as np


def cost_and_grad(u, noisy, weight):
    grad = u - noisy
    cost = 0.5 * np.sum(grad ** 2)
    dy, dx = np.diff(u, axis=0), np.diff(u, axis=1)
    cost += weight * (np.abs(dy).sum() + np.abs(dx).sum())
    sy, sx = weight * np.sign(dy), weight * np.sign(dx)
    grad[1:] += sy
    grad[:-1] -= sy
    grad[:, 1:] += sx
    grad[:, :-1] -= sx
    return cost, grad


def example():
    rng = np.random.default_rng(102)
    clean = np.zeros((8, 9))
    clean[2:6, 3:7] = 1.0
    noisy = clean + 0.12 * rng.standard_normal(clean.shape)
    return np.round(noisy * 4) / 4, noisy, 0.3
