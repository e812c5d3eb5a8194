"""Linear-chain CRF over sparse word features."""
import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp as lse


def marginals(unary, trans):
    alpha, beta = unary.copy(), np.zeros_like(unary)
    for t in range(1, len(unary)):
        alpha[t] += lse(alpha[t - 1][:, None] + trans, axis=0)
        beta[-t - 1] = lse(trans + unary[-t] + beta[-t], axis=1)
    logz = lse(alpha[-1])
    pair = np.exp(alpha[:-1, :, None] + trans + (unary + beta)[1:, None, :] - logz)
    return logz, np.exp(alpha + beta - logz), pair.sum(axis=0)


def cost_and_grad(params, sentences):
    W, trans = params
    dW, dtrans = np.zeros(W.shape), np.zeros(trans.shape)
    nll = 0.0
    for feats, tags in sentences:
        unary = feats @ W
        steps = np.arange(len(tags))
        logz, node, edge = marginals(unary, trans)
        nll += logz - unary[steps, tags].sum() - trans[tags[:-1], tags[1:]].sum()
        node[steps, tags] -= 1
        np.subtract.at(edge, (tags[:-1], tags[1:]), 1)
        dW += feats.T @ node
        dtrans += edge
    return nll, (dW, dtrans)


def example():
    rng = np.random.default_rng(8)
    sentences = [(sp.csr_matrix(1.0 * (rng.random((n, 9)) < 0.3)), rng.integers(3, size=n)) for n in (6, 1, 4)]
    return (rng.normal(size=(9, 3)), rng.normal(size=(3, 3))), sentences
