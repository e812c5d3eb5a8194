"""Monte Carlo variational bound for Bayesian logistic regression."""
import numpy as np
from scipy.special import expit


def cost_and_grad(params, X, y, rng, draws=4):
    mu, rho = params
    sigma = np.logaddexp(0, rho)
    eps = rng.standard_normal((draws, mu.size))
    w = mu + sigma * eps
    z = w @ X.T
    energy = (np.sum(np.logaddexp(0, z) - y * z) + 0.5 * np.sum(w * w)) / draws
    entropy = np.log(sigma).sum()

    dw = ((expit(z) - y) @ X + w) / draws
    drho = (dw * eps).sum(axis=0) * expit(rho)
    drho -= 1.0
    return energy - entropy, (dw.sum(axis=0), drho)


def example():
    rng = np.random.default_rng(57)
    params = (0.5 * rng.normal(size=4), -3 + 0.2 * rng.normal(size=4))
    return params, rng.normal(size=(30, 4)), rng.integers(2, size=30), rng
