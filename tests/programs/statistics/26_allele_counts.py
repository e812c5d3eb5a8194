"""Dirichlet-multinomial likelihood of nearly multinomial read counts."""
import numpy as np
from scipy.special import gammaln, psi


def cost_and_grad(log_alpha, counts):
    alpha = np.exp(log_alpha)
    total, depth = alpha.sum(), counts.sum(axis=1)
    ll = np.sum(gammaln(total) - gammaln(total + depth)) + np.sum(gammaln(alpha + counts) - gammaln(alpha))
    shared = np.sum(psi(total) - psi(total + depth))
    own = np.sum(psi(alpha + counts) - psi(alpha), axis=0)
    return -ll, -alpha * (shared + own)


def example():
    rng = np.random.default_rng(91)
    return np.log([1.1e6, 0.7e6, 0.5e6, 0.2e6]), rng.multinomial(30, [0.4, 0.3, 0.2, 0.1], size=12)
