from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ray:
    step: float
    background: np.ndarray
    pixel: np.ndarray


def cost_and_grad(params, ray):
    tau = params["sigma"] * ray.step
    T = np.cumprod(np.r_[1.0, np.exp(-tau)])
    w = -np.diff(T)
    colour = w @ params["rgb"] + T[-1] * ray.background
    e = 2 * (colour - ray.pixel)
    shade = params["rgb"] @ e
    dsigma = np.empty_like(tau)
    behind = T[-1] * (ray.background @ e)
    for i in range(len(tau))[::-1]:
        dsigma[i] = ray.step * (T[i + 1] * shade[i] - behind)
        behind += w[i] * shade[i]
    return e @ e / 4, {"sigma": dsigma, "rgb": np.kron(w[:, None], e)}


def example():
    rng = np.random.default_rng(360)
    return {"sigma": rng.uniform(3, 8, 12), "rgb": rng.random((12, 3))}, Ray(0.25, np.ones(3), rng.random(3))
