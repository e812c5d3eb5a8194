import numpy as np
from scipy.special import expit as sig


def cost_and_grad(P, xs, ys):
    G = {gate: {k: np.zeros_like(v) for k, v in P[gate].items()} for gate in P}
    h, tape, loss = np.zeros(3), [], 0
    for x, y in zip(xs, ys):
        z = sig(P["z"]["W"] @ x + P["z"]["U"] @ h)
        r = sig(P["r"]["W"] @ x + P["r"]["U"] @ h)
        n = np.tanh(P["n"]["W"] @ x + P["n"]["U"] @ (r * h))
        prev, h = h, z * h + (1 - z) * n
        tape.append((x, prev, z, r, n, h - y))
        loss += 0.5 * np.inner(h - y, h - y)
    dh = 0
    while tape:
        x, prev, z, r, n, e = tape.pop()
        dh = dh + e
        dn = dh * (1 - z) * (1 - n ** 2)
        dz = dh * (prev - n) * z * (1 - z)
        drh = dn @ P["n"]["U"]
        dr = drh * prev * r * (1 - r)
        for gate, d, inp in (("z", dz, prev), ("r", dr, prev), ("n", dn, r * prev)):
            G[gate]["W"] += np.outer(d, x)
            G[gate]["U"] += np.outer(d, inp)
        dh = dh * z + drh * r + dz @ P["z"]["U"] + dr @ P["r"]["U"]
    return loss, G


def example():
    rng = np.random.default_rng(14)
    P = {g: {"W": rng.normal(size=(3, 2)), "U": rng.normal(size=(3, 3))} for g in "zrn"}
    return P, rng.normal(size=(6, 2)), rng.uniform(-1, 1, (6, 3))
