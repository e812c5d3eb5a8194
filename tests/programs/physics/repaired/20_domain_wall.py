"""Ginzburg-Landau free energy of a domain wall."""
import numpy as np


def cost_and_grad(phi, h, kappa):
    slope = np.gradient(phi, h)
    density = 0.5 * kappa * slope ** 2 + 0.25 * (phi ** 2 - 1) ** 2
    elastic = kappa * np.gradient(np.eye(len(phi)), h, axis=0).T @ slope
    return h * density.sum(), h * (elastic + phi ** 3 - phi)


def example():
    rng = np.random.default_rng(211)
    x, h = np.linspace(-8, 8, 41, retstep=True)
    return np.tanh(x + 0.1 * rng.standard_normal(41)), h, 1.3
