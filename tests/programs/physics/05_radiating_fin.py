"""Heater profile for a fin that cools by radiation, in scaled units."""
import numpy as np
from numpy.polynomial.chebyshev import chebval, chebvander

X = np.linspace(-1, 1, 12)
DT, STEPS, DIFFUSION = 0.02, 25, 8.0


def conduct(T):
    return DIFFUSION * np.diff(np.pad(T, 1, mode="edge"), 2)


def cost_and_grad(params, goal):
    eps = params["emissivity"]
    power = chebval(X, params["heater"])
    T = np.ones_like(X)
    tape = []
    for _ in range(STEPS):
        tape.append(T)
        T += DT * (conduct(T) + power - eps * T ** 4)

    adj = T - goal
    cost = 0.5 * adj @ adj
    d_power, d_eps = np.zeros_like(X), 0.0
    for old in tape[::-1]:
        d_power += DT * adj
        d_eps -= DT * adj @ old ** 4
        adj = adj + DT * (conduct(adj) - 4 * eps * old ** 3 * adj)
    return cost, {"emissivity": d_eps, "heater": d_power @ chebvander(X, len(params["heater"]) - 1)}


def example():
    rng = np.random.default_rng(222)
    return {"emissivity": 0.3, "heater": rng.normal(0.4, 0.2, 4)}, 1.4 - 0.2 * X ** 2
