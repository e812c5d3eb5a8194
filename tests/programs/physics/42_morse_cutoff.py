"""Morse pair energy with a cosine switch between R_ON and R_OFF."""
import numpy as np
from scipy.spatial.distance import pdist

DEPTH, STIFF, R0 = 0.35, 2.6, 2.5
R_ON, R_OFF = 6.5, 8.0


def switch(r):
    x = np.clip((r - R_ON) / (R_OFF - R_ON), 0, 1)
    return 0.5 * (1 + np.cos(np.pi * x)), -0.5 * np.pi * np.sin(np.pi * x) / (R_OFF - R_ON)


def cost_and_grad(pos):
    i, j = np.triu_indices(len(pos), 1)
    r = pdist(pos)
    e = np.exp(-STIFF * (r - R0))
    pair = DEPTH * e * (e - 2)
    s, ds = switch(r)
    energy = np.sum(pair * s)
    de_dr = 2 * DEPTH * STIFF * e * (1 - e) * s
    pull = (de_dr / r)[:, None] * (pos[i] - pos[j])
    grad = np.zeros_like(pos)
    np.add.at(grad, i, pull)
    np.subtract.at(grad, j, pull)
    return energy, grad


def example():
    rng = np.random.default_rng(201)
    sites = 2.5 * np.indices((4, 2, 1)).reshape(3, -1).T
    return (sites + rng.normal(0, 0.12, sites.shape),)
