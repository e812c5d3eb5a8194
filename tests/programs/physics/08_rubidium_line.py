"""Voigt fit of an absorption line on an absolute frequency axis."""
import numpy as np
from scipy.special import wofz


def cost_and_grad(p, freq, absorbance):
    scale = p["sigma"] * np.sqrt(2)
    z = (freq - p["centre"] + 1j * p["gamma"]) / scale
    w = wofz(z)
    res = p["depth"] * w.real - absorbance
    dw = p["depth"] * (2j / np.sqrt(np.pi) - 2 * z * w)
    return 0.5 * res @ res, {
        "centre": -res @ dw.real / scale,
        "sigma": -res @ (dw * z).real / p["sigma"],
        "gamma": -res @ dw.imag / scale,
        "depth": res @ w.real,
    }


def example():
    rng = np.random.default_rng(122)
    offset = np.linspace(-4e7, 4e7, 41)
    data = 0.5 / (1 + (offset / 8e6) ** 2) + rng.normal(0, 0.01, 41)
    start = {"centre": 384.230484e12 + 2.5e6, "sigma": 5e6, "gamma": 3.03e6, "depth": 0.7}
    return start, 384.230484e12 + offset, data
