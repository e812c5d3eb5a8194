"""Gated low-rank adapter on a frozen layer, with one head per task."""
import numpy as np
from scipy.special import softmax

FROZEN = np.random.default_rng(0).normal(size=(6, 5)) / 2


def cost_and_grad(params, x, labels, task):
    A, B, gate = params["A"], params["B"], params["gate"]
    head = params["heads"][task]
    low = x @ A
    h = np.tanh(x @ FROZEN + gate * (low @ B))
    prob = softmax(h @ head, axis=-1)
    onehot = np.eye(head.shape[1])[labels]
    loss = -np.log(prob[onehot == 1]).mean()

    delta = (prob - onehot) / len(x)
    dpre = (delta @ head.T) * (1 - h ** 2)
    heads = [np.zeros_like(w) for w in params["heads"]]
    heads[task] = h.T @ delta
    return loss, {
        "A": gate * np.einsum("ni,nj,rj->ir", x, dpre, B),
        "B": gate * low.T @ dpre,
        "gate": float(np.vdot(dpre, low @ B)),
        "heads": heads,
    }


def example():
    rng = np.random.default_rng(61)
    heads = [rng.normal(size=(5, 2)), rng.normal(size=(5, 3))]
    params = {"A": rng.normal(size=(6, 2)), "B": np.zeros((2, 5)), "gate": 0.5, "heads": heads}
    return params, rng.normal(size=(14, 6)), rng.integers(3, size=14), 1
