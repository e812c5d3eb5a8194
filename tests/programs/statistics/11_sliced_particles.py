"""Sliced Wasserstein distance between resampled particles and data."""
import numpy as np

ANGLES = np.linspace(-1.3, 1.3, 6)
DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)])


def cost_and_grad(particles, data):
    proj = particles @ DIRECTIONS
    order = np.argsort(proj, axis=0, kind="stable")
    gap = np.take_along_axis(proj, order, axis=0) - np.sort(data @ DIRECTIONS, axis=0)
    dproj = np.empty_like(proj)
    np.put_along_axis(dproj, order, 2 * gap / gap.size, axis=0)
    return (gap ** 2).mean(), dproj @ DIRECTIONS.T


def example():
    rng = np.random.default_rng(71)
    cloud = rng.normal(size=(12, 2))
    return cloud[rng.integers(12, size=12)], rng.normal(1.0, 1.5, size=(12, 2))
