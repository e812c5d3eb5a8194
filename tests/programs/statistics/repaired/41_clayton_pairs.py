"""Clayton copula whose dependence varies with covariates, fitted to ranks."""
import numpy as np


def cost_and_grad(gamma, pairs, covariates):
    from scipy.stats import rankdata

    u = rankdata(pairs, axis=0) / (len(pairs) + 1)
    logu = np.log(u)
    theta = np.exp(covariates @ gamma)
    powers = u ** -theta[:, None]
    S = powers.sum(axis=1) - 1
    ll = np.log1p(theta) - (1 + theta) * logu.sum(axis=1) - (2 + 1 / theta) * np.log(S)

    dS = -(powers * logu).sum(axis=1)
    dtheta = 1 / (1 + theta) - logu.sum(axis=1) + np.log(S) / theta ** 2 - (2 + 1 / theta) * dS / S
    return -ll.mean(), -np.average(covariates * (theta * dtheta)[:, None], axis=0)


def example():
    rng = np.random.default_rng(47)
    pairs = rng.normal(size=(40, 2)) + rng.normal(size=(40, 1))
    return np.array([0.1, 0.3, -0.2]), pairs, np.c_[np.ones(40), rng.normal(size=(40, 2))]
