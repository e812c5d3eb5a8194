"""Fit k = A T^n exp(-Ea / RT) to measured rate constants."""
import numpy as np

R = 8.314462618
TEMPERATURE = np.array([600.0, 640.0, 690.0, 750.0, 820.0, 900.0])
RATE = np.array([6.1e-4, 7.3e-3, 8.8e-2, 1.31, 17.9, 230.0])

_ratio = np.empty(6)
_grad = np.empty(3)


def cost_and_grad(theta):
    A, n, Ea = theta
    np.divide(-Ea / R, TEMPERATURE, out=_ratio)
    np.exp(_ratio, out=_ratio)
    np.multiply(_ratio, A * TEMPERATURE ** n / RATE, out=_ratio)
    weight = (_ratio - 1) * _ratio
    _grad[0] = weight.sum() / A
    _grad[1] = weight @ np.log(TEMPERATURE)
    _grad[2] = -np.sum(weight / (R * TEMPERATURE))
    return 0.5 * np.sum((_ratio - 1) ** 2), _grad


def example():
    return (np.array([3.0e11, 0.5, 1.83e5]),)
