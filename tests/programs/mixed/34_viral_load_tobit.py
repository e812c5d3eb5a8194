import numpy as np
from scipy.special import log_ndtr
from scipy.stats import norm


def cost_and_grad(theta, day, load, lod):
    mu, sd = np.polyval(theta[:2], day), np.exp(theta[2])
    below = np.isnan(load)
    z = (np.where(below, lod, load) - mu) / sd
    nll = -log_ndtr(z[below]).sum()
    nll += np.sum(z[~below] ** 2 / 2 + theta[2])
    dz = z.copy()
    dz[below] = -norm.pdf(z[below]) / norm.cdf(z[below])
    return nll, np.array([-dz @ day / sd, -dz.sum() / sd, np.count_nonzero(~below) - dz @ z])


def example():
    day = np.arange(16.0)
    load = 8 - 0.45 * day + np.random.default_rng(19).normal(0, 0.15, 16)
    load[load < 2] = np.nan
    load[1] = np.nan  # failed swab
    return np.array([-0.44, 7.9, np.log(0.12)]), day, load, 2.0
