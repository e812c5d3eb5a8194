"""Output-error identification of an IIR filter."""
import numpy as np
from scipy import signal


def lagged_products(left, right, lags):
    return np.array([left[k:] @ right[:len(right) - k] for k in lags])


def cost_and_grad(params, x, desired):
    b, a = params["b"], np.concatenate(([1.0], params["a"]))
    y = signal.lfilter(b, a, x)
    err = y - desired
    back = signal.lfilter([1.0], a, err[::-1])[::-1]
    grads = {"b": lagged_products(back, x, range(len(b))), "a": -lagged_products(back, y, range(1, len(a)))}
    return 0.5 * float(err @ err), grads


def example():
    x = np.random.default_rng(118).standard_normal(64)
    b, a = signal.butter(3, 0.3)
    return {"b": b, "a": a[1:]}, x, signal.lfilter(*signal.cheby1(3, 1, 0.25), x)
