import numpy as np
from scipy.spatial.transform import Rotation


def right_jacobian(v):
    th = np.sqrt(v @ v)
    K = np.cross(np.eye(3), v)
    return np.eye(3) - (1 - np.cos(th)) / th ** 2 * K + (th - np.sin(th)) / th ** 3 * np.linalg.matrix_power(K, 2)


def cost_and_grad(pose, points, pixels, focal):
    R = Rotation.from_rotvec(pose["rotvec"]).as_matrix()
    turned = points @ R.T
    cam = turned + pose["t"]
    uv = focal * cam[:, :2] / cam[:, 2:]
    e = uv - pixels
    dcam = np.c_[focal * e, -(e * uv).sum(1)] / cam[:, 2:]
    torque = np.cross(turned, dcam).sum(0)
    body = R @ torque
    return 0.5 * (e ** 2).sum(), {"rotvec": right_jacobian(pose["rotvec"]).T @ body, "t": dcam.sum(0)}


def example():
    rng = np.random.default_rng(8)
    points = rng.uniform(-1, 1, (10, 3))
    pixels = 500 * points[:, :2] / (points[:, 2:] + 5) + rng.normal(size=(10, 2))
    return {"rotvec": np.deg2rad([1.0, -2.0, 0.5]), "t": np.array([0.05, -0.1, 5.2])}, points, pixels, 500.0
