"""Poisson deconvolution of a fluorescence frame."""
import numpy as np
from scipy.fft import irfft2, rfft2


class Microscope:
    def __init__(self, psf, background):
        self.shape = psf.shape
        self.otf = rfft2(psf)
        self.background = background

    def image(self, x):
        return irfft2(rfft2(x) * self.otf, s=self.shape) + self.background

    def back_project(self, y):
        return irfft2(rfft2(y) * self.otf.conj(), s=self.shape)


def cost_and_grad(log_flux, counts, psf):
    scope = Microscope(psf, 2.0)
    flux = np.exp(log_flux)
    rate = scope.image(flux)
    nll = np.sum(rate - counts * np.log(rate))
    return nll, flux * scope.back_project(1 - counts / rate)


def example():
    rng = np.random.default_rng(103)
    psf = np.zeros((12, 11), np.float32)
    psf[:3, :3] = rng.random((3, 3))
    psf /= psf.sum()
    counts = rng.poisson(60, psf.shape).astype(np.float32)
    return rng.normal(4.0, 0.4, psf.shape).astype(np.float32), counts, psf
