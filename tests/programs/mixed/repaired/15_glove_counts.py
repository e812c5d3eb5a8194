import numpy as np
import scipy.sparse as sparse

DECAY = 1e-7


def cost_and_grad(params, cooc):
    W, C, b = params["word"], params["ctx"], params["bias"]
    i, j, x = sparse.find(cooc)
    weight = np.minimum(1, np.power(x / 20, 0.75))
    err = np.einsum("nd,nd->n", W[i], C[j]) + b[i] - np.log(x)
    J = 0.5 * weight @ err ** 2
    J += 0.5 * DECAY * (np.sum(W ** 2) + np.sum(C ** 2))
    R = sparse.csr_array((weight * err, (i, j)), shape=cooc.shape)
    gW = R @ C + DECAY * W
    gC = R.T @ W + DECAY * C
    return J, {"word": gW, "ctx": gC, "bias": np.bincount(i, weight * err, minlength=len(b))}


def example():
    rng = np.random.default_rng(840)
    cooc = sparse.coo_array(rng.poisson(12, (7, 7)) * (rng.random((7, 7)) < 0.6))
    return {"word": rng.normal(0, .5, (7, 3)), "ctx": rng.normal(0, .5, (7, 3)), "bias": np.ones(7)}, cooc
