import numpy as np
from scipy.signal import lfilter
from scipy.special import entr, log_softmax


def cost_and_grad(theta, episode, gamma=0.95, beta=0.02):
    obs, acts, rews = episode["obs"], episode["acts"], episode["rews"]
    ret = lfilter([1], [1, -gamma], rews[::-1])[::-1]
    adv = (ret - ret.mean()) / (ret.std() + 1e-8)
    logp = log_softmax(obs @ theta.reshape(4, -1), axis=1)
    pi = np.exp(logp)
    H = entr(pi).sum(1)
    taken = np.take_along_axis(logp, acts[:, None], 1).squeeze()
    J = -np.average(adv * taken + beta * H)
    d = adv[:, None] * (pi - np.identity(3)[acts]) + beta * pi * (logp + H[:, None])
    return float(J), (obs.T @ d).flatten() / len(acts)


def example():
    rng = np.random.default_rng(92)
    ep = {"obs": rng.normal(size=(15, 4)), "acts": rng.integers(3, size=15), "rews": rng.exponential(size=15)}
    return rng.normal(size=12) * 0.4, ep
