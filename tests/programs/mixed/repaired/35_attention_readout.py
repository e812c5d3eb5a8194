import numpy as np

Z_LOSS = 1e-5


def lse(v):
    return np.logaddexp.reduce(v)


def cost_and_grad(params, docs, labels):
    total = 0.0
    grads = {k: np.zeros_like(v) for k, v in params.items()}
    for tokens, y in zip(docs, labels):
        e = tokens @ params["query"]
        alpha = np.exp(e - lse(e))
        ctx = alpha @ tokens
        logits = params["out"] @ ctx
        logz = lse(logits)
        total += logz - logits[y] + Z_LOSS * logz ** 2
        d = np.exp(logits - logz) * (1 + 2 * Z_LOSS * logz)
        d[y] -= 1
        grads["out"] += np.outer(d, ctx)
        dalpha = tokens @ (d @ params["out"])
        grads["query"] += (np.diagflat(alpha) - np.outer(alpha, alpha)) @ dalpha @ tokens
    return total, grads


def example():
    rng = np.random.default_rng(540)
    docs = [rng.normal(size=(n, 4)) for n in (3, 7, 1, 5)]
    return {"query": rng.normal(size=4), "out": rng.normal(size=(3, 4))}, docs, [2, 0, 1, 0]
