"""Single-season occupancy model for a newt survey."""
import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import binom


def cost_and_grad(params, df):
    psi = expit(params["a"] + params["b"] * df["canopy"])
    p = expit(params["det"])
    pmf = binom.pmf(df.seen, df.visits, p)
    never = df.seen.eq(0).astype(float)
    lik = psi * pmf + (1 - psi) * never
    d_eta = -(pmf - never) * psi * (1 - psi) / lik
    d_det = -psi * pmf * (df.seen - df.visits * p) / lik
    return -np.log(lik).sum(), {"a": d_eta.sum(), "b": d_eta.dot(df["canopy"]), "det": d_det.sum()}


def example():
    rng = np.random.default_rng(2002)
    df = pd.DataFrame({"canopy": rng.normal(size=25), "visits": rng.integers(3, 6, 25)})
    df["seen"] = rng.binomial(df.visits, 0.4) * (rng.random(25) < 0.6)
    return {"a": 0.2, "b": -0.5, "det": 0.1}, df
