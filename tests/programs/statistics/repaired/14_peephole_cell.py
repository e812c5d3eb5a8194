"""LSTM with peephole connections, regressing on its last hidden state."""
import numpy as np


def sigm(a):
    return 0.5 * (1 + np.tanh(0.5 * a))


def cost_and_grad(params, xs, target):
    W, peep, v = params["W"], params["peep"], params["v"]
    h = c = np.zeros_like(v)
    cache = []
    for x in xs:
        u = np.concatenate([h, x])
        a = W @ u
        i = sigm(a[0] + peep[0] * c)
        f = sigm(a[1] + peep[1] * c)
        g = np.tanh(a[2])
        old, c = c, f * c + i * g
        o = sigm(a[3] + peep[2] * c)
        h = o * np.tanh(c)
        cache.append((u, i, f, g, o, old, c))
    err = v @ h - target

    dW, dpeep = np.zeros_like(W), np.zeros_like(peep)
    dh, dc = err * v, 0
    for u, i, f, g, o, old, c in cache[::-1]:
        do = dh * np.tanh(c) * o * (1 - o)
        dc = dc + dh * o / np.cosh(c) ** 2 + do * peep[2]
        di, df = dc * g * i * (1 - i), dc * old * f * (1 - f)
        da = np.stack([di, df, dc * i * (1 - g ** 2), do])
        dW += da[:, :, None] * u
        dpeep += np.stack([di * old, df * old, do * c])
        dh = np.tensordot(da, W, 2)[:v.size]
        dc = dc * f + di * peep[0] + df * peep[1]
    return 0.5 * err ** 2, {"W": dW, "peep": dpeep, "v": err * h}


def example():
    rng = np.random.default_rng(55)
    W, peep, v, xs = (rng.standard_normal(s, dtype=np.float32) for s in [(4, 3, 5), (3, 3), 3, (7, 2)])
    return {"W": 0.7 * W, "peep": 0.2 * peep, "v": v}, xs, np.float32(1.2)
