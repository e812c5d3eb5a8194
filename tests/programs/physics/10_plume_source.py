"""Locate a solute source in slowly moving groundwater."""
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu


def operator(n, diffusivity, velocity):
    h = 1 / (n + 1)
    d, a = diffusivity / h ** 2, velocity / h
    return sparse.diags([-d - a, 2 * d + a, -d], [-1, 0, 1], shape=(n, n), format="csc")


def cost_and_grad(source, samples, diffusivity, velocity):
    lu = splu(operator(source.size, diffusivity, velocity))
    concentration = lu.solve(source)
    forcing = np.zeros(source.size)
    forcing[1::3] = concentration[1::3] - samples
    adjoint = lu.solve(forcing)
    return 0.5 * (forcing @ forcing + 1e-3 * source @ source), adjoint + 1e-3 * source


def example():
    rng = np.random.default_rng(214)
    return rng.random(24), rng.uniform(0, 0.5, 8), 0.1, 2e-5
