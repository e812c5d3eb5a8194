"""Symmetric contrastive loss between two linear towers."""
import numpy as np


def unit(x):
    norm = np.sqrt((x * x).sum(1, keepdims=True))
    y = x / norm
    return y, lambda g: (g - y * (g * y).sum(1, keepdims=True)) / norm


def diagonal_xent(s):
    s = s - s.max(1, keepdims=True)
    logp = s - np.log(np.exp(s).sum(1, keepdims=True))
    return -logp.diagonal().mean(), (np.exp(logp) - np.eye(len(s), dtype=s.dtype)) / len(s)


def cost_and_grad(params, images, texts):
    Wi, Wt, log_scale = params
    a, back_a = unit(images @ Wi)
    b, back_b = unit(texts @ Wt)
    scale = np.exp(log_scale)
    sim = scale * (a @ b.T)
    rows, drows = diagonal_xent(sim)
    cols, dcols = diagonal_xent(sim.T)
    dsim = (drows + dcols.T) / 2
    grads = [images.T @ back_a(scale * dsim @ b), texts.T @ back_b(scale * dsim.T @ a), (dsim * sim).sum()]
    return (rows + cols) / 2, grads


def example():
    rng = np.random.default_rng(66)
    Wi, Wt, images, texts = (rng.normal(size=s).astype(np.float32) for s in [(6, 4), (5, 4), (9, 6), (9, 5)])
    return [Wi, Wt, np.float32(np.log(20))], images, texts
