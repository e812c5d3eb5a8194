"""Negative binomial regression with a free dispersion."""
from math import lgamma, log

import numpy as np


def digamma(x):
    shift = 0.0
    while x < 15:
        shift -= 1 / x
        x += 1
    f = 1 / (x * x)
    series = f * (1 / 12 + f * (1 / 120 + f * (1 / 252 - f * (1 / 240 - f / 132))))
    return shift + log(x) - 0.5 / x - series


def cost_and_grad(params, X, visits):
    beta, r = params
    mu = np.exp(X @ beta)
    ll = sum(lgamma(y + r) - lgamma(r) - lgamma(y + 1) for y in visits)
    ll += np.sum(r * np.log(r / (r + mu)) + visits * np.log(mu / (r + mu)))

    d_beta = X.T @ (r * (visits - mu) / (r + mu))
    d_r = sum(digamma(y + r) - digamma(r) for y in visits)
    d_r += np.sum(np.log(r / (r + mu)) + (mu - visits) / (r + mu))
    return -ll, [-d_beta, -d_r]


def example():
    rng = np.random.default_rng(27)
    X = np.c_[np.ones(40), rng.normal(size=(40, 2))]
    return [np.array([2.7, 0.1, -0.1]), 2.5], X, rng.negative_binomial(3, 0.15, size=40)
