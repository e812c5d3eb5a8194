"""Cox proportional hazards, Breslow's handling of tied event times."""
import numpy as np


def cost_and_grad(beta, Z, time, event):
    order = np.argsort(time, kind="stable")
    Z, time, event = Z[order], time[order], event[order]
    eta = Z @ beta
    risk = np.exp(eta)
    first = np.searchsorted(time, time, side="left")
    at_risk = np.cumsum(risk[::-1])[::-1][first]
    nll = -np.sum((eta - np.log(at_risk))[event])

    jumps = np.bincount(first, weights=event / at_risk, minlength=len(time))
    martingale = event - risk * np.cumsum(jumps)
    return nll, -Z.T @ martingale


def example():
    rng = np.random.default_rng(101)
    Z = rng.normal(size=(60, 5))
    months = np.ceil(rng.exponential(8 * np.exp(-0.5 * Z[:, 0])))
    return 0.3 * rng.normal(size=5), Z, months, rng.random(60) < 0.7
