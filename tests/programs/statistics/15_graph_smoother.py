"""Learn the edge weights of a graph smoother from held-out nodes."""
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg


def incidence(edges, n):
    m = len(edges)
    return sparse.coo_array((np.tile([1.0, -1.0], m), (np.repeat(np.arange(m), 2), edges.ravel())), (m, n)).tocsr()


def cost_and_grad(log_w, edges, y, seen):
    D = incidence(edges, y.size)
    w = np.exp(log_w)
    A = D.T @ sparse.diags_array(w) @ D + sparse.diags_array(seen + 0.01)
    f, _ = cg(A, seen * y, rtol=1e-9)
    miss = np.where(seen, 0.0, f - y)
    adjoint, _ = cg(A, miss, rtol=1e-9)
    return 0.5 * miss @ miss, -w * (D @ adjoint) * (D @ f)


def example():
    rng = np.random.default_rng(2)
    grid = np.arange(49).reshape(7, 7)
    across = np.c_[grid[:, :-1].ravel(), grid[:, 1:].ravel()]
    down = np.c_[grid[:-1].ravel(), grid[1:].ravel()]
    edges = np.r_[across, down]
    y = np.sin(grid.ravel() / 8) + 0.2 * rng.normal(size=49)
    return 0.3 * rng.normal(size=len(edges)), edges, y, rng.random(49) < 0.6
