import numpy as np
import pandas as pd

LABELS = ["3m", "6m", "9m", "12m"]


def cost_and_grad(params, claims):
    col = claims["dev"].map({name: i for i, name in enumerate(LABELS)}).to_numpy()
    eta = params["origin"][claims["year"].to_numpy() - 2019] + params["dev"][col]
    work = claims.assign(score=np.exp(eta) - claims["paid"])
    cost = (np.exp(eta) - claims["paid"] * eta).sum()
    g_origin = work.groupby("year")["score"].sum().to_numpy()
    g_dev = work.groupby("dev")["score"].sum().to_numpy()
    return cost, {"origin": g_origin, "dev": g_dev}


def example():
    rng = np.random.default_rng(1975)
    rows = [(2019 + i, LABELS[j], rng.gamma(20, 5 / (1 + j))) for i in range(4) for j in range(4 - i)]
    params = {"origin": rng.normal(4.5, 0.1, 4), "dev": -0.5 * np.arange(4)}
    return params, pd.DataFrame(rows, columns=["year", "dev", "paid"])
