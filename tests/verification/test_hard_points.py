"""Points and functions where a checker is tempted to a false verdict."""

import numpy as np
import pytest
from scipy.special import expit

import compare

RNG = np.random.default_rng(1)
X, W = RNG.normal(size=(12, 4)), RNG.normal(size=4)
LABELS = (RNG.random(12) < 0.5).astype(float)


def verdict(function, *args):
    return compare.verify(function, *args).verdict


def kinds(function, *args):
    return [finding.kind for finding in compare.verify(function, *args).findings]


@pytest.mark.parametrize(("slope", "expected"), [(-1, "agree"), (0, "agree"), (0.3, "agree"), (2, "disagree")])
def test_any_subgradient_of_abs_agrees(slope, expected):
    assert (
        verdict(lambda w: (np.abs(w).sum(), np.where(w == 0, slope, np.sign(w))), np.array([0.0, 2, 0, -3])) == expected
    )


def test_tied_maxima_may_share_the_gradient_but_not_each_take_it():
    tied = np.array([2.0, 2.0, 0.5, 2.0])
    assert verdict(lambda w: (w.max(), np.eye(4)[w.argmax()]), tied) == "agree"
    assert verdict(lambda w: (w.max(), (w == w.max()) / np.sum(w == w.max())), tied) == "agree"
    assert kinds(lambda w: (w.max(), (w == w.max()) * 1.0), tied)[0] == "subgradient"


def test_autodiff_is_the_wrong_side_for_the_textbook_softplus_at_zero():
    def cost(w):
        return np.sum(np.maximum(w, 0) + np.log1p(np.exp(-np.abs(w))))

    assert verdict(lambda w: (cost(w), expit(w)), np.zeros(3)) == "agree"
    assert verdict(lambda w: (cost(w), np.where(w == 0, 0, expit(w))), np.zeros(3)) == "disagree"


def ridge(factor):
    return lambda w, lam: (np.sum((X @ w - LABELS) ** 2) + lam * w @ w, 2 * X.T @ (X @ w - LABELS) + factor * lam * w)


@pytest.mark.parametrize(("w", "lam"), [(np.zeros(4), 1.0), (W, 0.0), (W, 0), (np.zeros(4), 0.0)])
def test_zero_weights_and_a_zero_penalty_do_not_hide_a_mistake(w, lam):
    assert verdict(ridge(2), w, lam) == "agree"
    assert kinds(ridge(1), w, lam) == ["scale", "hidden"]


def test_the_minimum_does_not_hide_a_wrong_factor():
    best = np.linalg.lstsq(X, LABELS)[0]
    for factor, expected in [(2, "agree"), (1, "disagree")]:
        assert verdict(lambda w: (np.sum((X @ w - LABELS) ** 2), factor * X.T @ (X @ w - LABELS)), best) == expected  # noqa: B023


def test_a_symmetric_matrix_is_not_judged_off_its_constraint():
    assert verdict(lambda A: (2 * np.log(np.diag(np.linalg.cholesky(A))).sum(), np.linalg.inv(A)), X.T @ X) == "agree"
    assert verdict(lambda A: (np.linalg.slogdet(A)[1], np.linalg.inv(A)), np.eye(3) + 1) == "agree"


@pytest.mark.parametrize("guard", [1e-15, 1e-12, 1e-8])
def test_a_guard_inside_the_logarithm_is_no_mistake(guard):
    def function(w):
        h = expit(X @ w)
        return -np.sum(LABELS * np.log(h + guard) + (1 - LABELS) * np.log(1 - h + guard)), X.T @ (h - LABELS)

    assert verdict(function, W) == "agree"


@pytest.mark.parametrize("offset", [0, 1e12])
@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_size_offset_and_precision_do_not_matter(offset, size, dtype):
    def make(k):
        return lambda w: (
            size * (offset + np.sum(np.sin(w))) if size < 1e20 else size * np.sum(np.sin(w)),
            k * size * np.cos(w),
        )

    assert [verdict(make(k), W.astype(dtype)) for k in (1, 1.0001)] == ["agree", "disagree"]


def test_a_function_that_insists_on_float32():
    def make(k):
        def function(w):
            z = X.astype(np.float32) @ w.astype(np.float32)
            return np.mean(np.tanh(z)), k * X.T.astype(np.float32) @ (1 - np.tanh(z) ** 2) / 12

        return function

    assert [verdict(make(k), W) for k in (1, 1.01)] == ["agree", "disagree"]


def test_unseeded_draws_are_judged_within_one_call():
    def make(k):
        def function(w):
            mask = np.random.default_rng().random(4) + 0.5
            return np.sum(mask * w**2), 2 * k * mask * w

        return function

    assert [verdict(make(k), W) for k in (1, 2)] == ["agree", "disagree"]


def test_unseeded_draws_in_two_functions_cannot_be_judged():
    def cost(w):
        return np.sum(np.random.default_rng().random(4) * w)

    assert compare.verify(cost, W, grad=lambda w: np.random.default_rng().random(4)).verdict == "inconclusive"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_cost_that_is_not_finite_is_inconclusive_and_located():
    report = compare.verify(lambda w: (np.sum(np.log(w)), 1 / w), np.array([-1.0, 2.0]))
    assert report.verdict == "inconclusive"
    assert "`np.log(w)` gives NaN" in report.findings[0].message


@pytest.mark.parametrize(
    ("shape", "returned", "expected"),
    [((4, 1), (4,), "disagree"), ((4,), (4, 1), "disagree"), ((2, 2), (4,), "disagree"), ((4,), (1, 4), "agree")],
)
def test_a_shape_is_wrong_if_the_update_would_broadcast_or_fail(shape, returned, expected):
    assert verdict(lambda w: (np.sum(w * w), 2 * w.reshape(returned)), W.reshape(shape)) == expected


def test_a_missing_gradient_is_a_finding():
    report = compare.verify(lambda p: (p["a"] * p["b"], {"a": p["b"]}), {"a": 2.0, "b": 3.0})
    assert [p.verdict for p in report.parameters] == ["agree", "disagree"]
    assert report.findings[0].kind == "missing"


def test_one_wrong_entry_in_a_million():
    w = np.random.default_rng(0).normal(size=(1000, 1000))

    def function(w):
        gradient = np.cos(w)
        gradient[123, 456] *= 1.0001
        return np.sum(np.sin(w)), gradient

    assert compare.verify(function, w).parameters[0].worst[0].at == (123, 456)


@pytest.mark.parametrize("size", [4, 200])
def test_many_ties(size):
    assert verdict(lambda w: (w.max(), (w == w.max()) / np.sum(w == w.max())), np.zeros(size)) == "agree"
    assert verdict(lambda w: (w.max(), np.eye(size)[w.argmax()]), np.zeros(size)) == "agree"

    def pooling(w):
        largest = w.reshape(-1, 4).max(axis=1, keepdims=True)
        return largest.sum(), 1.0 * (w.reshape(-1, 4) == largest).ravel()

    assert verdict(pooling, np.zeros(size)) == "disagree"


def test_the_identity_does_not_hide_a_transpose():
    assert verdict(lambda A: (np.sum(np.sin(X @ A)), X.T @ np.cos(X @ A.T)), np.eye(4)) == "disagree"


def test_a_gradient_that_is_right_only_on_the_simplex_is_not_called_right():
    assert verdict(lambda p: (W @ p / p.sum(), W - W @ p), np.full(4, 0.25)) == "inconclusive"


def test_entries_in_different_units_each_count():
    def make(sign):
        return lambda p: (np.sin(1e4 * p[0] * p[1]), 1e4 * np.cos(1e4 * p[0] * p[1]) * np.array([sign * p[1], p[0]]))

    assert [verdict(make(sign), np.array([1e7, 1e-11])) for sign in (1, -1)] == ["agree", "disagree"]


@pytest.mark.parametrize(("sign", "expected"), [(1, "agree"), (-1, "disagree")])
def test_dead_units_and_met_margins_do_not_hide_a_mistake(sign, expected):
    def dead(p):
        z = X @ p["w"] + p["b"]
        return np.sum(np.maximum(z, 0)), {"w": sign * X.T @ (z > 0), "b": np.sum(z > 0)}

    def hinge(w):
        gaps = 1 - np.abs(X) @ w
        return np.sum(np.maximum(gaps, 0)) + w @ w, 2 * w - sign * np.abs(X).T @ (gaps > 0)

    assert verdict(dead, {"w": W, "b": -100.0}) == verdict(hinge, np.array([1.5, 2, 2.5, 3])) == expected


@pytest.mark.parametrize("size", [0.01, 1])
def test_float32_code_behind_a_float64_interface_never_disagrees(size):
    def compiled(w):
        narrow = np.frombuffer(w.tobytes()).astype(np.float32)
        return float(np.log(1 + narrow**2).sum()), (2 * narrow / (1 + narrow**2)).astype(float)

    assert verdict(compiled, size * W) in (["agree"] if size == 1 else ["agree", "inconclusive"])


def test_float32_data_beside_float64_weights():
    narrow = X.astype(np.float32)
    assert verdict(lambda w, X, G: (np.sum((X @ w) ** 2), 2 * G @ w), W, narrow, narrow.T @ narrow) == "agree"


def test_a_function_that_never_returns_elsewhere_still_gets_a_verdict():
    def function(w):
        while w[0] > 0.01:
            pass
        while w[0] < -0.01:
            pass
        return np.sum(np.sin(w)), np.cos(w)

    assert verdict(function, np.array([0.0, 2.0])) == "agree"


@pytest.mark.parametrize(("entry", "verdict"), [(0, "agree"), (0.5, "agree"), (0.55, "disagree"), (1, "disagree")])
def test_a_norms_subgradient_at_zero_lies_in_the_unit_ball(entry, verdict):
    def cost_and_grad(w):
        norm = np.sqrt(w @ w)
        return norm + np.sum(np.exp(w)), (w / norm if norm else np.full(4, entry)) + np.exp(w)

    assert compare.verify(cost_and_grad, np.zeros(4)).verdict == verdict
