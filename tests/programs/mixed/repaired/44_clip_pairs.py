import math

import numpy as np
import scipy.special as sp


def unit(a):
    n = np.linalg.norm(a, axis=1, keepdims=True)
    u = a / n
    return u, lambda g: (g - u * np.sum(g * u, axis=1, keepdims=True)) / n


def cost_and_grad(params, img, txt):
    a, back_a = unit(img @ params["Wi"])
    b, back_b = unit(txt @ params["Wt"])
    scale = math.exp(params["log_scale"])
    sim = a @ b.T
    L = scale * sim
    n = len(L)
    loss = -(np.trace(sp.log_softmax(L, 0)) + np.trace(sp.log_softmax(L, 1))) / (2 * n)
    dL = (sp.softmax(L, 0) + sp.softmax(L, 1) - 2 * np.eye(n)) / (2 * n)
    grads = {"Wi": img.T @ back_a(scale * dL @ b), "Wt": txt.T @ back_b(scale * dL.T @ a)}
    grads["log_scale"] = float(np.sum(dL * sim)) * scale
    return loss, grads


def example():
    r = np.random.default_rng(21).standard_normal
    return {"Wi": r((5, 3)), "Wt": r((4, 3)), "log_scale": 0.05}, r((6, 5)), r((6, 4))
