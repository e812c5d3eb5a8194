"""Gaussian copula with exponential margins for two kinds of insurance loss."""
from collections import namedtuple

import numpy as np
from scipy import stats

Params = namedtuple("Params", "log_rate atanh_rho")


def cost_and_grad(params, losses):
    rate, rho = np.exp(params.log_rate), np.tanh(params.atanh_rho)
    margin = stats.expon(scale=1 / rate)
    z = stats.norm.ppf(margin.cdf(losses))
    n, det = len(z), 1 - rho ** 2
    squares, cross = np.sum(z ** 2), np.sum(z.prod(axis=1))
    copula = -0.5 * n * np.log(det) - (rho ** 2 * squares - 2 * rho * cross) / (2 * det)
    nll = -copula - margin.logpdf(losses).sum()

    dz = (rho ** 2 * z - rho * z[:, ::-1]) / det
    dz_dlograte = losses * margin.pdf(losses) / stats.norm.pdf(z)
    d_rate = np.sum(dz * dz_dlograte + rate * losses - 1, axis=0)
    d_rho = -n * rho + (rho * squares - (1 + rho ** 2) * cross) / det
    return nll, Params(d_rate, d_rho)


def example():
    rng = np.random.default_rng(33)
    losses = rng.exponential(size=(35, 2)) + 0.5 * rng.exponential(size=(35, 1))
    return Params(np.array([-0.3, -0.6]), 0.4), losses
