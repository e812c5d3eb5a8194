import numpy as np
from scipy import signal


def cost_and_grad(coefs, dry, wet):
    b, a = coefs["b"], np.insert(coefs["a"], 0, 1.0)
    y = signal.lfilter(b, a, dry)
    e = y - wet
    lam = np.flip(signal.lfilter([1.0], a, np.flip(e))) * 2 / e.size
    n = len(dry)
    db = np.fromiter((lam[k:] @ dry[:n - k] for k in range(3)), float)
    da = np.fromiter((-lam[k:] @ y[:n - k] for k in (1, 2)), float)
    return np.mean(e * e), {"b": db, "a": da}


def example():
    dry = np.random.default_rng(440).uniform(-1, 1, 3000)
    wet = signal.lfilter(*signal.iirpeak(110, 8, fs=44100), dry)
    r, w = 0.999, 2 * np.pi * 100 / 44100
    return {"b": np.array([1e-3, 0.0, -1e-3]), "a": np.array([-2 * r * np.cos(w), r * r])}, dry, wet
