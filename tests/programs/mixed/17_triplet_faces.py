import numpy as np

MARGIN = 1.0


def dist(u, v):
    d = u - v
    n = np.sqrt(np.vdot(d, d) + 1e-12)
    return n, d / n


def cost_and_grad(W, faces, triplets):
    emb = np.tanh(faces @ W)
    demb = np.zeros(emb.shape)
    total = 0
    for a, p, n in triplets:
        dap, uap = dist(emb[a], emb[p])
        dan, uan = dist(emb[a], emb[n])
        if dap - dan + MARGIN <= 0:
            continue
        total += dap - dan + MARGIN
        demb[a] += uap - uan
        demb[p] -= uap
        demb[n] += uan
    print("triplet loss", total)
    return total, faces.T @ (demb * (1 - emb ** 2))


def example():
    rng = np.random.default_rng(15)
    faces = rng.normal(size=(8, 5))
    faces[1] = faces[0]
    return 0.15 * rng.normal(size=(5, 3)), faces, [(0, 1, k) for k in range(2, 8)] + [(2, 3, 4), (5, 6, 0), (7, 2, 3)]
