"""Tobit model of household spending, censored at zero."""
import numpy as np
from scipy.special import log_ndtr, ndtr
from scipy.stats import norm


def cost_and_grad(theta, X, spend):
    beta, sigma = theta[:-1], np.exp(theta[-1])
    zero = spend <= 0
    z = (spend - X @ beta) / sigma
    ll = np.sum(norm.logpdf(z[~zero]) - theta[-1])
    ll += np.sum(log_ndtr(z[zero]))

    dz = -z
    dz[zero] = norm.pdf(z[zero]) / ndtr(z[zero])
    return -ll, np.append(X.T @ dz / sigma, dz @ z + np.count_nonzero(~zero))


def example():
    rng = np.random.default_rng(39)
    X = np.c_[np.ones(60), rng.normal(size=(60, 3))]
    spend = np.maximum(X @ [0.4, 1.0, -0.6, 0.3] + rng.normal(size=60), 0)
    return np.array([0.2, 0.7, -0.3, 0.1, 0.25]), X, spend
