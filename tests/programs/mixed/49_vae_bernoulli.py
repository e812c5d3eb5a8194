import numpy as np
from scipy import special

RNG = np.random.default_rng(2013)


def cost_and_grad(params, x):
    enc, dec = params["enc"], params["dec"]
    mu, logvar = np.hsplit(x @ enc[0] + enc[1], 2)
    eps = RNG.standard_normal(mu.shape)
    sd = np.exp(logvar / 2)
    z = mu + sd * eps
    logits = z @ dec[0] + dec[1]
    rec = np.sum(np.logaddexp(0, logits) - x * logits)
    kl = 0.5 * np.sum(np.expm1(logvar) + mu ** 2 - logvar)
    dl = (special.expit(logits) - x) / len(x)
    dz = dl @ dec[0].T
    dh = np.hstack([dz + mu / len(x), 0.5 * dz * eps * sd + 0.5 * np.expm1(logvar) / len(x)])
    return (rec + kl) / len(x), {"enc": [x.T @ dh, dh.sum(0)], "dec": [z.T @ dl, dl.sum(0)]}


def example():
    g = np.random.default_rng(1)
    params = {"enc": [g.normal(0, .3, (6, 4)), np.zeros(4)], "dec": [g.normal(0, .5, (2, 6)), np.zeros(6)]}
    return params, g.binomial(1, 0.4, (7, 6)).astype(float)
