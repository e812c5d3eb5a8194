"""Inverse lithography: blur the mask, develop the resist, compare with the layout."""
import numpy as np
from scipy import ndimage
from scipy.special import expit


def make_optics(kernel):
    def forward(img):
        return ndimage.convolve(img, kernel, mode="constant")

    def adjoint(img):
        return ndimage.correlate(img, kernel, mode="constant")

    return forward, adjoint


def cost_and_grad(params, layout, kernel):
    project, pull_back = make_optics(kernel)
    mask = expit(params["logits"])
    field = project(mask)
    resist = expit(12 * (params["dose"] * field ** 2 - 0.3))
    d = 24 * (resist - layout) * resist * (1 - resist)
    d_mask = pull_back(2 * params["dose"] * field * d)
    return np.sum((resist - layout) ** 2), {"logits": d_mask * mask * (1 - mask), "dose": np.sum(d * field ** 2)}


def example():
    rng = np.random.default_rng(121)
    layout = np.zeros((9, 9), dtype=bool)
    layout[2:7, 3:5] = True
    kernel = rng.random((3, 5))
    return {"logits": rng.normal(size=(9, 9)), "dose": 1.1}, layout, kernel / kernel.sum()
