"""Gaussian mixture with diagonal covariances."""
import numpy as np
from scipy.special import log_softmax, logsumexp
from scipy.stats import norm

REG_COVAR = 1e-6


def cost_and_grad(params, X):
    var = np.exp(params["log_var"]) + REG_COVAR
    log_w = log_softmax(params["logits"])
    joint = log_w + norm.logpdf(X[:, None, :], params["means"], np.sqrt(var)).sum(-1)
    ll = logsumexp(joint, axis=1)

    resp = np.exp(joint - ll[:, None]) / len(X)
    scaled = (X[:, None, :] - params["means"]) / var
    dvar = 0.5 * np.einsum("nk,nkd->kd", resp, 1 / var - scaled ** 2)
    grads = {}
    grads["logits"] = np.exp(log_w) - resp.sum(0)
    grads["means"] = -np.einsum("nk,nkd->kd", resp, scaled)
    grads["log_var"] = dvar * var
    return -ll.mean(), grads


def example():
    rng = np.random.default_rng(37)
    X = rng.normal(size=(50, 2)) + 2.0 * rng.integers(-1, 2, size=(50, 1))
    return dict(logits=rng.normal(size=3), means=rng.normal(size=(3, 2)), log_var=0.3 * rng.normal(size=(3, 2))), X
