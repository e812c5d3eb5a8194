"""Character-level LSTM on a padded batch."""
import numpy as np
from scipy.special import expit, log_softmax


def cost_and_grad(p, ids, lengths):
    B, T = ids.shape
    H = p["U"].shape[0]
    h = np.zeros((B, H), p["U"].dtype)
    c = np.zeros_like(h)
    rows = np.arange(B)
    count = int((lengths - 1).sum())
    tape, loss = [], 0
    for t in range(T - 1):
        a = p["emb"][ids[:, t]] + h @ p["U"] + p["b"]
        i, f, o = np.split(expit(a[:, :3 * H]), 3, axis=1)
        g = np.tanh(a[:, 3 * H:])
        h_prev, c_prev = h, c
        c = f * c + i * g
        h = o * np.tanh(c)
        logp = log_softmax(h @ p["out"], axis=1)
        live = (t + 1 < lengths).astype(h.dtype) / count
        loss = loss - live @ logp[rows, ids[:, t + 1]]
        tape.append((t, i, f, o, g, h_prev, c_prev, h, c, logp, live))

    d = {k: np.zeros_like(v) for k, v in p.items()}
    dh, dc = np.zeros_like(h), np.zeros_like(c)
    while tape:
        t, i, f, o, g, h_prev, c_prev, h, c, logp, live = tape.pop()
        dy = np.exp(logp)
        dy[rows, ids[:, t + 1]] -= 1
        dy *= live[:, None]
        d["out"] += h.T @ dy
        dh += dy @ p["out"].T
        tc = np.tanh(c)
        dc += dh * o * (1 - tc * tc)
        da = np.hstack([dc * g * i * (1 - i), dc * c_prev * f * (1 - f), dh * tc * o * (1 - o), dc * i * (1 - g * g)])
        np.add.at(d["emb"], ids[:, t], da)
        d["U"] += h_prev.T @ da
        d["b"] += da.sum(0)
        dh = da @ p["U"].T
        dc *= f
    return loss, d


def example():
    rng = np.random.default_rng(3)
    shapes = dict(emb=(6, 16), U=(4, 16), b=(16,), out=(4, 6))
    p = {k: (0.6 * rng.normal(size=s)).astype("float32") for k, s in shapes.items()}
    return p, rng.integers(6, size=(3, 9)), np.array([9, 5, 7])
