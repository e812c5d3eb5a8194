import numpy as np
from scipy.stats import norm

CLIP = 0.2


def cost_and_grad(params, obs, act, old_logp, adv):
    mean, std = obs @ params["w"], np.exp(params["log_std"])
    ratio = np.exp(norm.logpdf(act, mean, std).sum(-1) - old_logp)
    plain, clipped = ratio * adv, np.clip(ratio, 1 - CLIP, 1 + CLIP) * adv
    loss = -np.minimum(plain, clipped).mean()
    live = np.abs(ratio - 1) <= CLIP
    dlogp = np.expand_dims(-plain * live / adv.size, 1)
    z = (act - mean) / std
    return loss, {"w": obs.T @ (dlogp * z / std), "log_std": (dlogp * (z * z - 1)).sum(0)}


def example():
    rng = np.random.default_rng(707)
    w, obs = rng.normal(size=(3, 2)), rng.normal(size=(40, 3))
    act = obs @ w + rng.normal(size=(40, 2))
    old_logp = norm.logpdf(act - obs @ w).sum(-1)
    return {"w": w + rng.normal(0, .05, w.shape), "log_std": np.zeros(2)}, obs, act, old_logp, rng.normal(size=40)
