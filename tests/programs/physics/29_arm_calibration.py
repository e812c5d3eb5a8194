"""Kinematic calibration of a planar arm from measured tool positions."""
import cmath
import math

import numpy as np


def cost_and_grad(links, poses, tool):
    grads = [{"length": 0.0, "offset_deg": 0.0} for _ in links]
    cost = 0.0
    for joints, (x, y) in zip(poses, tool):
        heading, directions = 0.0, []
        for link, q in zip(links, joints):
            heading += q + math.radians(link["offset_deg"])
            directions.append(cmath.exp(1j * heading))
        miss = sum(link["length"] * d for link, d in zip(links, directions)) - complex(x, y)
        cost += abs(miss) ** 2
        reach = 0j
        for i in reversed(range(len(links))):
            reach += links[i]["length"] * directions[i]
            grads[i]["length"] += 2 * (miss.conjugate() * directions[i]).real
            grads[i]["offset_deg"] += 2 * (miss.conjugate() * 1j * reach).real
    return cost, grads


def example():
    rng = np.random.default_rng(215)
    poses = rng.uniform(-1.5, 1.5, (8, 3))
    tips = np.exp(1j * poses.cumsum(1)) @ [0.41, 0.34, 0.12]
    links = [{"length": a, "offset_deg": b} for a, b in [(0.4, 1.5), (0.35, -2.0), (0.1, 0.5)]]
    return links, poses, np.c_[tips.real, tips.imag]
