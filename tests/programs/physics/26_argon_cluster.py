"""Lennard-Jones energy of a few argon atoms, in joules."""
import numpy as np
from scipy.constants import Boltzmann, angstrom

EPSILON = 119.8 * Boltzmann
SIGMA = 3.405 * angstrom


def cost_and_grad(xyz):
    energy = 0.0
    force = np.zeros_like(xyz)
    for i in range(len(xyz)):
        for j in range(i):
            d = xyz[i] - xyz[j]
            r2 = d @ d
            s6 = (SIGMA * SIGMA / r2) ** 3
            energy += 4 * EPSILON * s6 * (s6 - 1)
            f = 24 * EPSILON * s6 * (2 * s6 - 1) / r2 * d
            force[i] += f
            force[j] -= f
    return energy, -force


def example():
    rng = np.random.default_rng(101)
    cube = np.indices((2, 2, 2)).reshape(3, -1).T
    return ((3.9 * cube + rng.normal(0, 0.15, cube.shape)) * angstrom,)
