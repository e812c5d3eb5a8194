import numpy as np
from scipy import stats

LAGS = 12
GEN = np.ediff1d(stats.gamma.cdf(np.arange(LAGS + 1), a=3, scale=0.65))


def cost_and_grad(logR, cases, seed):
    T = len(cases)
    inc = np.concatenate([np.full(LAGS, seed), np.zeros(T)])
    for t in range(T):
        inc[LAGS + t] = np.exp(logR[t]) * np.dot(inc[t:LAGS + t], GEN[::-1])
    inc = inc[LAGS:]
    cost = -stats.poisson.logpmf(cases, inc).sum()
    bar = 1 - cases / inc
    for t in range(T - 1, 0, -1):
        for lag in range(1, min(t, LAGS) + 1):
            bar[t - lag] += bar[t] * np.exp(logR[t]) * GEN[lag - 1]
    return cost, bar * inc


def example():
    rng = np.random.default_rng(2020)
    return rng.normal(0.1, 0.05, 20), rng.poisson(np.linspace(20, 90, 20)), 18.0
