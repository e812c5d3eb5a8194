import numpy as np
from scipy import ndimage


def cost_and_grad(logz, trace, wavelet):
    refl = np.tanh(np.diff(logz) / 2)
    res = ndimage.convolve1d(refl, wavelet, mode="constant") - trace
    back = ndimage.convolve1d(res, wavelet, mode="constant")
    back *= (1 - refl * refl) / 2
    zero = np.float32(0)
    return res.dot(res) / 2, -np.diff(back, prepend=zero, append=zero)


def example():
    rng = np.random.default_rng(77)
    t = np.linspace(-2.5, 2.5, 11) - 0.01
    wavelet = (1 - 2 * t ** 2) * np.exp(-t ** 2)
    logz = 8.5 + np.cumsum(rng.normal(0, 0.1, 32))
    return tuple(a.astype("float32") for a in (logz, rng.normal(0, 0.05, 31), wavelet))
