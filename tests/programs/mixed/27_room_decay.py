import numpy as np
from scipy.integrate import trapezoid


def cost_and_grad(params, t, edc):
    level = 10 ** (params["gains_db"] / 10)
    modes = level[:, None] * np.exp(-np.outer(params["rates"], t))
    err = modes.sum(axis=0) - edc
    cost = trapezoid(err ** 2, t)
    d_gain = 2 * trapezoid(err * modes, t, axis=1) * 2.302585 / 10
    d_rate = -2 * trapezoid(err * modes * t, t, axis=1)
    return cost, {"gains_db": d_gain, "rates": d_rate}


def example():
    t = np.linspace(0, 1.5, 60)
    edc = np.exp(-5 * t) * np.random.default_rng(60).lognormal(0, 0.05, t.size)
    return {"gains_db": np.array([-1.0, -4.0, -9.0]), "rates": np.array([9.0, 4.0, 1.5])}, t, edc
