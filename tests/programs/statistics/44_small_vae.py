"""One-sample evidence lower bound of a linear variational autoencoder."""
import numpy as np
from scipy import special


def cost_and_grad(params, x):
    enc, dec = params["encoder"], params["decoder"]
    n = x.shape[0]
    mu = x @ enc["mean"]
    logvar = x @ enc["logvar"]
    sd = np.exp(logvar / 2)
    noise = np.random.randn(*mu.shape)
    z = mu + sd * noise
    logits = z @ dec["W"] + dec["b"]
    recon = np.sum(np.logaddexp(0, logits) - x * logits)
    kl = 0.5 * np.sum(mu ** 2 + sd ** 2 - logvar - 1)

    dlogits = (special.expit(logits) - x) / n
    dz = dlogits @ dec["W"].T
    dmu = dz + mu / n
    dlogvar = 0.5 * (dz * sd * noise + (sd ** 2 - 1) / n)
    return (recon + kl) / n, {
        "encoder": {"mean": x.T @ dmu, "logvar": x.T @ dlogvar},
        "decoder": {"W": z.T @ dlogits, "b": dlogits.sum(axis=0)},
    }


def example():
    np.random.seed(5)
    params = {
        "encoder": {"mean": 0.4 * np.random.randn(7, 2), "logvar": 0.2 * np.random.randn(7, 2)},
        "decoder": {"W": np.random.randn(2, 7), "b": np.zeros(7)},
    }
    return params, (np.random.rand(12, 7) < 0.4).astype(float)
