"""Two views of a non-linear classifier, on XOR and circles; and what explicit features cost beside their kernel.

Run: python examples/boundaries.py [PICTURE.png]
"""

import sys
import time

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import manual_bp as bp

# The second and third are one model: both have a penalty of 1, and the map's inner product is the kernel.
MODELS = {
    "linear": LogisticRegression(),
    "linear on quadratic features": make_pipeline(bp.PolynomialMap(2), LogisticRegression()),
    "the same by its kernel": bp.KernelClassifier("poly", degree=2, gamma=1, alpha=1, loss="logistic"),
    "quadratic classifier": bp.QuadraticClassifier(),
    "5 nearest neighbours": bp.KNeighborsClassifier(),
    "network": bp.MLPClassifier((16,), learning_rate_init=0.03, alpha=0.1, random_state=0),
}


def data_sets():
    rng = np.random.default_rng(0)
    corners = rng.choice([-0.7, 0.7], (400, 2))
    xor = corners + rng.normal(0, 0.3, corners.shape), (corners.prod(axis=1) < 0).astype(int)
    return {"XOR": xor, "circles": make_circles(400, noise=0.12, factor=0.45, random_state=0)}


def draw(path):
    figure = Figure(figsize=(14, 5.2), layout="constrained")
    grid = np.stack(np.meshgrid(*[np.linspace(-1.6, 1.6, 160)] * 2), axis=-1)
    for row, (name, (X, y)) in zip(figure.subplots(2, len(MODELS)), data_sets().items(), strict=True):
        row[0].set_ylabel(name, fontsize=12)
        for axes, (title, model) in zip(row, MODELS.items(), strict=True):
            accuracy = model.fit(X[:200], y[:200]).score(X[200:], y[200:])
            share = model.predict_proba(grid.reshape(-1, 2))[:, 1].reshape(grid.shape[:2])
            axes.imshow(share, cmap="RdBu_r", vmin=0, vmax=1, alpha=0.4, extent=[-1.6, 1.6] * 2, origin="lower")
            axes.contour(grid[..., 0], grid[..., 1], share, [0.5], colors="black", linewidths=1)
            for label, (colour, marker) in enumerate([("#2166ac", "o"), ("#b2182b", "^")]):
                axes.scatter(*X[:200][y[:200] == label].T, s=9, c=colour, marker=marker, linewidths=0)
            axes.set(xticks=[], yticks=[], xlim=(-1.6, 1.6), ylim=(-1.6, 1.6))
            axes.set_title(f"{title}\n{accuracy:.0%} on new points", fontsize=10)
            print(f"{name:8} {title:30} {accuracy:.1%}")
    figure.savefig(path, dpi=90)


def milliseconds(function, X):
    start = time.perf_counter()
    function(X)
    return f"{1000 * (time.perf_counter() - start):.1f} ms"


def by_features(X):
    features = bp.PolynomialMap(2, max_bytes=2**28).fit_transform(X)
    return features @ features.T


def cost_table(rows=500):
    print(f"\nAll inner products of {rows} points at degree 2")
    print(f"{'inputs':>8}{'features':>12}{'explicit':>14}{'kernel':>10}")
    for inputs in (2, 10, 50, 250, 2500):
        X, length = np.random.default_rng(0).normal(size=(rows, inputs)), bp.polynomial_length(inputs, 2)
        try:
            explicit = milliseconds(by_features, X)
        except ValueError:  # refused before it is allocated
            explicit = f"needs {8 * rows * length / 1e9:.0f} GB"
        print(f"{inputs:8,}{length:12,}{explicit:>14}{milliseconds(lambda X: (X @ X.T + 1) ** 2, X):>10}")


if __name__ == "__main__":
    draw(sys.argv[1] if len(sys.argv) > 1 else "boundaries.png")
    cost_table()
