"""Poisson GLM for daily request counts, with exposure and weekday effects."""
from numpy import arange, bincount, concatenate, exp, log
from numpy.random import default_rng

_rng = default_rng(12)
DAY = arange(56) % 7
TREND = arange(56) / 56 - 0.5
USERS = _rng.uniform(2e7, 6e7, 56)
TRUTH = concatenate([3 + 0.1 * _rng.normal(size=7), [0.2]])
HITS = _rng.poisson(USERS * exp(TRUTH[DAY] + TRUTH[7] * TREND)).astype(float)


def cost_and_grad(theta):
    eta = log(USERS) + theta[DAY] + theta[-1] * TREND
    mu = exp(eta)
    excess = mu - HITS
    return (mu - HITS * eta).sum(), concatenate([bincount(DAY, excess), [excess @ TREND]])


def example():
    return (TRUTH + 1e-4 * default_rng(13).normal(size=8),)
