import numpy as np
from scipy.special import logsumexp

TEXT = "we saw the cat and the dog run far from home last night".split()
VOCAB, IDS = np.unique(TEXT, return_inverse=True)


def windows():
    for i in range(2, len(IDS) - 2):
        yield np.delete(IDS[i - 2:i + 3], 2), IDS[i]


def cost_and_grad(params):
    E, U = params["E"], params["U"]
    dE, dU, nll = np.zeros_like(E), np.zeros_like(U), 0.0
    for ctx, word in windows():
        h = E[ctx].mean(axis=0)
        s = U @ h
        nll += logsumexp(s) - s[word]
        ds = np.exp(s - logsumexp(s))
        ds[word] -= 1
        dU += np.multiply.outer(ds, h)
        dE[ctx] += ds @ U / len(ctx)
    return nll, {"E": dE, "U": dU}


def example():
    rng = np.random.default_rng(6)
    return ({k: rng.normal(0, 0.5, (len(VOCAB), 4)) for k in "EU"},)
