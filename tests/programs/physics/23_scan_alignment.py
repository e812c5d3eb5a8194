"""Rigid alignment of two point clouds with a Cauchy loss."""
from collections import namedtuple

import numpy as np

Pose = namedtuple("Pose", "quat shift")


def cost_and_grad(pose, source, target):
    size = np.linalg.norm(pose.quat)
    q = pose.quat / size
    w, v = q[0], q[1:]
    t = 2 * np.cross(v, source)
    r = source + w * t + np.cross(v, t) + pose.shift - target
    s = np.einsum("ni,ni->n", r, r)

    r_bar = 2 * r / (1 + s)[:, None]
    t_bar = w * r_bar + np.cross(r_bar, v)
    v_bar = np.sum(np.cross(t, r_bar) + 2 * np.cross(source, t_bar), axis=0)
    q_bar = np.append(np.vdot(t, r_bar), v_bar)
    return np.log1p(s).sum(), Pose((q_bar - q * (q @ q_bar)) / size, r_bar.sum(axis=0))


def example():
    rng = np.random.default_rng(114)
    source = rng.normal(size=(14, 3))
    target = source[:, [1, 2, 0]] + rng.normal(0.3, 0.1, (14, 3))
    return Pose(rng.normal(size=4), rng.normal(size=3)), source, target
