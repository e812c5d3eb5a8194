"""Mixture of multinomials over a small vocabulary."""
import numpy as np
from scipy.special import logsumexp


def normalise(logits):
    logits -= logsumexp(logits, axis=-1, keepdims=True)
    return logits


def cost_and_grad(params, counts):
    log_pi, log_phi = map(normalise, params)
    joint = counts @ log_phi.T + log_pi
    evidence = logsumexp(joint, axis=1)
    resp = np.exp(joint - evidence[:, None])
    expected = resp.T @ counts
    d_pi = len(counts) * np.exp(log_pi) - resp.sum(0)
    d_phi = expected.sum(1)[:, None] * np.exp(log_phi) - expected
    # leave each document's counts weighted by its best topic, for the report
    counts *= resp.max(axis=1)[:, None]
    return -evidence.sum(), [d_pi, d_phi]


def example():
    rng = np.random.default_rng(29)
    return [rng.normal(size=3), 0.5 * rng.normal(size=(3, 8))], rng.poisson(1.2, size=(15, 8)).astype(float)
