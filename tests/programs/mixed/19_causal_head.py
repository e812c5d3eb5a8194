import math
from dataclasses import dataclass

import numpy as np


@dataclass
class Config:
    d_head: int = 3
    neg: float = -1e9


def cost_and_grad(p, x, target, cfg):
    from scipy.special import softmax
    T = x.shape[1]
    q, k, v = x @ p["Wq"], x @ p["Wk"] + p["bk"], x @ p["Wv"]
    scores = q @ k.swapaxes(1, 2) / math.sqrt(cfg.d_head) + np.triu(np.full((T, T), cfg.neg), 1)
    att = softmax(scores, axis=-1)
    diff = att @ v - target
    dy = 2 * diff / diff.size
    datt = dy @ v.swapaxes(1, 2)
    ds = att * (datt - np.vecdot(datt, att)[..., None]) / math.sqrt(cfg.d_head)
    dq, dk, dv = ds @ k, ds.swapaxes(1, 2) @ q, att.swapaxes(1, 2) @ dy
    g = {name: np.einsum("btd,bth->dh", x, d) for name, d in (("Wq", dq), ("Wk", dk), ("Wv", dv))}
    g["bk"] = dk.sum((0, 1))
    return np.mean(diff ** 2), g


def example():
    rng = np.random.default_rng(17)
    p = {n: rng.normal(size=(4, 3)) for n in ("Wq", "Wk", "Wv")}
    p["bk"] = rng.normal(size=3)
    return p, 5 * rng.normal(size=(2, 5, 4)), rng.normal(size=(2, 5, 3)), Config()
