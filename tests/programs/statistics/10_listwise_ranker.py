"""ListMLE: Plackett-Luce likelihood of the ideal ordering for each query."""
import numpy as np


def query_loss(scores, relevance):
    order = np.argsort(-relevance)
    s = scores[order]
    tail = np.logaddexp.accumulate(s[::-1])[::-1]
    ds = np.exp(s) * np.cumsum(np.exp(-tail)) - 1
    return np.sum(tail - s), ds[order]


def cost_and_grad(w, features, relevance, offsets):
    pieces = zip(np.split(features @ w, offsets), np.split(relevance, offsets))
    losses, dscores = zip(*(query_loss(s, r) for s, r in pieces))
    return np.mean(losses), np.concatenate(dscores) @ features / len(losses)


def example():
    rng = np.random.default_rng(63)
    return 0.5 * rng.normal(size=6), rng.normal(size=(18, 6)), rng.random(18), [2, 7, 11]
