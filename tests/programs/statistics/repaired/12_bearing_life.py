"""Weibull accelerated failure time model with right censoring."""
import numpy as np


def cost_and_grad(params, load, hours, failed):
    k = np.exp(params["log_shape"])
    z = k * (np.log(hours) - load @ params["beta"])
    hazard = np.exp(z)
    loglik = np.sum(failed * (params["log_shape"] + z - np.log(hours))) - hazard.sum()

    dz = hazard - failed
    d_beta = -k * load.T @ dz
    d_shape = dz @ z - failed.sum()
    return -loglik, {"beta": d_beta, "log_shape": d_shape}


def example():
    rng = np.random.default_rng(4)
    load = np.c_[np.ones(45), rng.normal(size=(45, 2))]
    life = np.exp(load @ [5.0, -0.4, 0.2]) * rng.weibull(1.6, 45)
    params = {"beta": np.array([4.7, -0.2, 0.1]), "log_shape": 0.2}
    return params, load, np.minimum(life, 330.0), (life < 330).astype(float)
