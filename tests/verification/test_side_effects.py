"""Bad input gets a clear error, and the user's state is as it was, whatever happens."""

import builtins
import random
from collections import deque

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import compare

DATA = np.arange(4.0)
HISTORY = []
CALLS = 0
RNG = np.random.default_rng(0)


def untidy(w, scratch, fail):
    global CALLS
    CALLS += 1
    print("cost computed")
    HISTORY.append(w)
    noise = RNG.random() + np.random.rand() + random.random()
    DATA[:] += 1
    scratch["buffer"] *= 2
    scratch["last"] = w
    w *= 2
    if fail:
        raise KeyError("late")
    return float(noise * DATA @ w), 2 * noise * DATA


@pytest.mark.parametrize("fail", [False, True])
def test_everything_is_put_back(fail, capsys):
    def snapshot():
        states = RNG.bit_generator.state, np.random.get_state(), random.getstate(), jax.config.jax_enable_x64
        return w.copy(), DATA.copy(), list(HISTORY), CALLS, list(scratch), scratch["buffer"].copy(), states

    w, scratch = np.array([0.5, 1.5, 2.5, 3.5]), {"buffer": np.ones(2)}
    before, names, importer = snapshot(), dict(globals()), builtins.__import__
    if fail:
        with pytest.raises(compare.BadInput, match=r'(?s)KeyError.*test_side_effects.py:\d+ +raise KeyError\("late"\)'):
            compare.verify(untidy, w, scratch, fail)
    else:
        assert compare.verify(untidy, w, scratch, fail).verdict == "agree"
    np.testing.assert_equal(snapshot(), before)
    assert globals().keys() == names.keys()
    assert all(globals()[name] is item for name, item in names.items())
    assert builtins.__import__ is importer
    assert capsys.readouterr().out == "cost computed\n"


@pytest.mark.parametrize(
    ("function", "params", "message"),
    [
        (lambda w: (w, w), np.ones(3), r"cost must be one number, but it has shape \(3,\)"),
        (lambda w: w.sum(), np.ones(3), r"must return \(cost, gradient\)"),
        (lambda w: (None, w), np.ones(3), "cost must be one number"),
        (lambda w: (w.sum() * 1j, w), np.ones(3), "must be real"),
        (lambda w: (w.sum(), w), np.arange(3), "params is of type int64"),
        (lambda p: (0.0, p), {"w": 1.0, "n": 3}, r"params\['n'\] is of type int64"),
        (lambda p: (0.0, p), ["text"], r"params\[0\] is a str"),
        (lambda p: (0.0, p), [], "holds no numbers"),
        (lambda w: (0.0, w), np.array([np.nan]), "NaN"),
        ("cost", np.ones(3), "must be a function"),
    ],
)
def test_bad_input_is_named(function, params, message):
    with pytest.raises(compare.BadInput, match=message):
        compare.verify(function, params)


def test_source_text_stays_text_in_a_notebook():
    report = compare.verify(lambda p: (p["<b>"] ** 2, {"<b>": p["<b>"]}), {"<b>": 3.0})
    assert "&lt;b&gt;" in report._repr_html_()
    assert "<b>" not in report._repr_html_()


def test_queues_sets_and_sparse_matrices_are_put_back():
    def function(w, recent, seen, matrix):
        recent.append(w)
        seen.add(len(recent))
        matrix *= 0.5
        return np.sum(matrix @ w), matrix.T @ np.ones(2)

    recent, seen, matrix = deque(), set(), sparse.csr_array(np.eye(2))
    assert compare.verify(function, np.array([0.3, 0.4]), recent, seen, matrix).verdict == "agree"
    assert (len(recent), seen, matrix.data.tolist()) == (0, set(), [1, 1])


def test_a_table_that_the_function_edits_is_put_back():
    def cost_and_grad(w, table):
        y = table.pop("y").to_numpy()
        table["x"] *= 2
        misses = table["x"].to_numpy() * w - y
        return misses @ misses / 2, misses @ table["x"].to_numpy()

    table = pd.DataFrame({"x": [1.0, 2, 4], "y": [3.0, 1, 2]})
    assert compare.verify(cost_and_grad, 0.3, table).verdict == "agree"
    assert table.to_dict("list") == {"x": [1, 2, 4], "y": [3, 1, 2]}
