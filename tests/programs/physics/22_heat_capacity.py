"""Polynomial fit of a gas heat capacity against temperature in kelvin."""
import numpy as np
from numpy.polynomial import polynomial as P


def cost_and_grad(coef, T, cp):
    err = P.polyval(T, coef) - cp
    return np.mean(err ** 2), 2 * P.polyvander(T, len(coef) - 1).T @ err / len(T)


def example():
    rng = np.random.default_rng(109)
    T = np.linspace(300, 1500, 25)
    x = 3390 / T
    cp = 8.314 * (3.5 + x ** 2 * np.exp(x) / np.expm1(x) ** 2) + rng.normal(0, 0.01, T.size)
    tabulated = np.array([float("%.5e" % c) for c in P.polyfit(T, cp, 5)])
    return tabulated, T, cp
