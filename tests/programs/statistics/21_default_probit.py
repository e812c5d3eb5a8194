"""Probit model of loan default."""
import numpy as np


def cost_and_grad(params, X, defaulted):
    from scipy.stats import norm

    q = np.where(defaulted, 1.0, -1.0)
    index = q * (X @ params["coef"] + params["const"])
    logcdf = norm.logcdf(index)
    lam = q * np.exp(norm.logpdf(index) - logcdf)
    return -logcdf.sum(), {"coef": -(lam @ X), "const": -lam.sum()}


def example():
    rng = np.random.default_rng(44)
    X = rng.normal(size=(120, 3))
    coef = np.array([14.0, -9.0, 5.0])
    score = X @ coef + 1.5
    keep = np.abs(score) > 8
    return {"coef": coef, "const": 1.5}, X[keep], score[keep] > 0
