"""Ordered logit with increasing cut points."""
import numpy as np
from scipy.stats import logistic


def cost_and_grad(params, X, grade):
    gaps = np.exp(params["log_gaps"])
    inner = params["first"] + np.r_[0.0, np.cumsum(gaps)]
    cuts = np.r_[-np.inf, inner, np.inf]
    eta = X @ params["beta"]
    hi, lo = cuts[grade + 1] - eta, cuts[grade] - eta
    prob = logistic.cdf(hi) - logistic.cdf(lo)

    dhi, dlo = -logistic.pdf(hi) / prob, logistic.pdf(lo) / prob
    dcuts = np.bincount(grade + 1, dhi, cuts.size) + np.bincount(grade, dlo, cuts.size)
    dinner = dcuts[1:-1]
    dgaps = np.cumsum(dinner[1:][::-1])[::-1]
    return -np.log(prob).sum(), {"beta": -X.T @ (dhi + dlo), "first": dinner.sum(), "log_gaps": dgaps * gaps}


def example():
    rng = np.random.default_rng(69)
    params = {"beta": 0.5 * rng.normal(size=3), "first": -1.5, "log_gaps": np.array([0.1, -0.3, 0.2])}
    return params, rng.normal(size=(50, 3)), rng.integers(5, size=50)
