"""Monte Carlo price of an arithmetic Asian call, with pathwise Greeks."""
import numpy as np


def cost_and_grad(params, strike, maturity, rng, n_paths=400, n_fix=12):
    spot, vol, rate = params["spot"], params["vol"], params["rate"]
    t = maturity * np.arange(1, n_fix + 1) / n_fix
    W = np.cumsum(rng.standard_normal((n_paths, n_fix)), axis=1) * np.sqrt(maturity / n_fix)
    S = spot * np.exp((rate - vol ** 2 / 2) * t + vol * W)
    average = S.mean(axis=1)
    discount = np.exp(-rate * maturity)
    price = discount * np.maximum(average - strike, 0).mean()
    live = discount * (average > strike)[:, None] * S
    greeks = dict(
        spot=live.mean() / spot,
        vol=(live * (W - vol * t)).mean(),
        rate=(live * t).mean() - maturity * price,
    )
    return price, greeks


def example():
    return {"spot": 100.0, "vol": 0.25, "rate": 0.03}, 102.0, 1.5, np.random.default_rng(105)
