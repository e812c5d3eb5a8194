"""Gaussian GARCH(1,1) likelihood in plain Python."""
import math
import random


def cost_and_grad(params, returns):
    mu, omega, alpha, beta = (params[k] for k in ("mu", "omega", "alpha", "beta"))
    var = omega / (1 - alpha - beta)
    slope = var / (1 - alpha - beta)
    dvar = {"mu": 0.0, "omega": 1 / (1 - alpha - beta), "alpha": slope, "beta": slope}
    nll, score = 0.0, dict.fromkeys(dvar, 0.0)
    for r in returns:
        e = r - mu
        nll += 0.5 * (math.log(2 * math.pi * var) + e * e / var)
        for k in score:
            score[k] += 0.5 * (1 - e * e / var) / var * dvar[k]
        score["mu"] -= e / var
        direct = {"mu": -2 * alpha * e, "omega": 1.0, "alpha": e * e, "beta": var}
        dvar = {k: direct[k] + beta * dvar[k] for k in dvar}
        var = omega + alpha * e * e + beta * var
    return nll, score


def example():
    gen = random.Random(6)
    returns = [gen.gauss(0.0, 0.016 if 40 < t < 70 else 0.008) for t in range(120)]
    return {"mu": 3e-4, "omega": 2e-6, "alpha": 0.08, "beta": 0.9}, returns
