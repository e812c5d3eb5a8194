"""Classical Heisenberg ring with a weak Dzyaloshinskii-Moriya coupling."""
import numpy as np


class Ring:
    def __init__(self, exchange, chiral, field):
        self.J, self.D, self.B = exchange, np.asarray(chiral), np.asarray(field)

    def energy(self, S):
        ahead = np.roll(S, -1, axis=0)
        twist = np.sum(np.cross(S, ahead) @ self.D)
        return -self.J * np.sum(S * ahead) + twist - np.sum(S @ self.B)

    def derivative(self, S):
        ahead, behind = np.roll(S, -1, axis=0), np.roll(S, 1, axis=0)
        twist = np.cross(behind - ahead, self.D)
        return -self.J * (ahead + behind) + twist - self.B


def cost_and_grad(angles, ring):
    st, ct = np.sin(angles["theta"]), np.cos(angles["theta"])
    sp, cp = np.sin(angles["phi"]), np.cos(angles["phi"])
    S = np.stack([st * cp, st * sp, ct], axis=1)
    gx, gy, gz = ring.derivative(S).T
    return ring.energy(S), {"theta": ct * (gx * cp + gy * sp) - gz * st, "phi": st * (gy * cp - gx * sp)}


def example():
    rng = np.random.default_rng(221)
    angles = {"theta": rng.uniform(0.3, 2.8, 10), "phi": rng.uniform(0, 6.2, 10)}
    return angles, Ring(1.0, [0.0, 1e-6, 3e-6], [0.0, 0.0, 0.2])
