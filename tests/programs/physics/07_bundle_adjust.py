"""Bundle adjustment for a translating camera with radial distortion."""
import numpy as np


def cost_and_grad(params, pixels):
    rig = params["rig"]
    focal, (k1, k2) = rig["focal"], rig["distortion"]
    cam = params["points"][None] - rig["centres"][:, None]
    uv = cam[..., :2] / cam[..., 2:]
    r2 = np.sum(uv ** 2, axis=-1, keepdims=True)
    warp = 1 + k1 * r2 + k2 * r2 ** 2
    err = focal * warp * uv - pixels

    d_warp = focal * np.sum(err * uv, axis=-1, keepdims=True)
    d_r2 = d_warp * (k1 + k2 * r2)
    d_uv = focal * warp * err + 2 * d_r2 * uv
    d_cam = np.concatenate([d_uv, -np.sum(d_uv * uv, axis=-1, keepdims=True)], axis=-1) / cam[..., 2:]
    d_rig = {
        "focal": np.sum(err * warp * uv),
        "distortion": np.array([np.sum(d_warp * r2), np.sum(d_warp * r2 ** 2)]),
        "centres": -d_cam.sum(axis=1),
    }
    return 0.5 * np.sum(err ** 2), {"points": d_cam.sum(axis=0), "rig": d_rig}


def example():
    rng = np.random.default_rng(205)
    points = rng.normal([0, 0, 9], 0.7, (7, 3))
    centres = rng.normal(0, 0.3, (3, 3))
    rel = points - centres[:, None]
    pixels = 800 * rel[..., :2] / rel[..., 2:] + rng.normal(0, 2, (3, 7, 2))
    rig = {"focal": 790.0, "distortion": np.array([-0.08, 0.01]), "centres": centres}
    return {"points": points, "rig": rig}, pixels
