import numpy as np
from scipy.signal import get_window

N, HOP = 16, 8
WIN = get_window("hann", N)


def cost_and_grad(x, target_logpow):
    grad = np.zeros(len(x))
    loss = 0
    for frame, start in enumerate(range(0, len(x) - N + 1, HOP)):
        X = np.fft.rfft(WIN * x[start:start + N])
        power = X.real ** 2 + X.imag ** 2 + 1e-2
        d = np.log(power) - target_logpow[frame]
        loss += np.sum(d ** 2)
        dX = 4 * d / power * X
        dX[1:] /= 2
        grad[start:start + N] += WIN * np.fft.irfft(dX, N) * N
    return loss, grad


def example():
    rng = np.random.default_rng(48)
    return np.sin(0.9 * np.arange(40)) + 0.2 * rng.normal(size=40), rng.normal(-1, 1, (4, 9))
