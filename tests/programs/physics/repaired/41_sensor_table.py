"""Fit a piecewise-linear lookup table and a temperature drift to reference readings."""
import numpy as np

KNOTS = np.linspace(0.0, 5.0, 9)


def cost_and_grad(params, volts, celsius, reference):
    table = params["table"]
    looked_up = np.interp(volts, KNOTS, table)
    err = looked_up + params["drift"] * (celsius - 25) - reference
    bend = np.diff(table, 2)
    cost = 0.5 * err @ err + 0.05 * bend @ bend

    cell = np.searchsorted(KNOTS, volts) - 1
    frac = (volts - KNOTS[cell]) / np.diff(KNOTS)[cell]
    g = 0.1 * np.convolve(bend, [1, -2, 1])
    g += np.bincount(cell, err * (1 - frac), len(KNOTS))
    np.add.at(g, cell + 1, err * frac)
    return cost, {"table": g, "drift": err @ (celsius - 25)}


def example():
    rng = np.random.default_rng(212)
    volts = rng.uniform(0.05, 4.95, 11)
    params = {"table": 2 * KNOTS + rng.normal(0, 0.3, 9), "drift": 0.01}
    return params, volts, rng.uniform(10, 40, 11), 2.2 * volts - 0.04 * volts ** 2
