import numpy as np
from scipy.special import gammaln, xlogy

AGES = np.arange(40, 96, 5)


def cost_and_grad(theta, deaths, exposure):
    A, B, c = theta
    assert A > 0 and B > 0, "force of mortality must be positive"
    growth = np.float_power(c, AGES)
    expected = exposure * (A + B * growth)
    nll = np.sum(expected - xlogy(deaths, expected) + gammaln(deaths + 1))
    s = exposure * (1 - deaths / expected)
    return nll, np.array([s.sum(), s @ growth, s @ (B * AGES * growth / c)])


def example():
    exposure = np.geomspace(4e5, 9e3, AGES.size)
    deaths = np.random.default_rng(1860).poisson(exposure * (2.2e-4 + 2.7e-6 * 1.124 ** AGES))
    return np.array([3e-4, 3e-6, 1.122]), deaths, exposure
