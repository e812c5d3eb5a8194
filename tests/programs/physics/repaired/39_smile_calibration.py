"""Calibrate a quadratic volatility smile to call prices on a forward."""
import numpy as np
from scipy.special import ndtr


def black(forward, strike, vol, T):
    width = vol * np.sqrt(T)
    d1 = np.log(forward / strike) / width + width / 2
    price = forward * ndtr(d1) - strike * ndtr(d1 - width)
    vega = forward * np.sqrt(T) / np.sqrt(2 * np.pi) * np.exp(-d1 ** 2 / 2)
    return price, vega


def cost_and_grad(smile, forward, strikes, T, quotes):
    m = np.log(strikes / forward)
    vol = smile["atm"] + smile["skew"] * m + smile["curvature"] * m ** 2
    price, vega = black(forward, strikes, vol, T)
    pull = 2 * (price - quotes) * vega
    grad = {name: np.sum(pull * m ** n) for n, name in enumerate(["atm", "skew", "curvature"])}
    return np.sum((price - quotes) ** 2), grad


def example():
    rng = np.random.default_rng(208)
    strikes = np.linspace(75, 130, 12)
    quotes = np.round(black(100.0, strikes, rng.normal(0.24, 0.01, 12), 0.75)[0], 2)
    return {"atm": 0.2, "skew": -0.15, "curvature": 0.4}, 100.0, strikes, 0.75, quotes
