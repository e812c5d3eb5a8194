"""Whole programs in the styles people write, right and wrong."""

import pytest

from tests.score import PROGRAMS, SETS, score, verified


@pytest.mark.parametrize("name", SETS)
def test_labelled_programs(name):
    counts, faults = score(name)
    assert not faults, "\n\n".join(faults)
    assert counts["programs"] > 50
    assert counts["inconclusive"] <= (0 if name == "course" else 0.04 * counts["programs"])
    assert counts["autodiff"] >= 0.9 * counts["programs"]
    assert counts["located"] >= 0.8 * counts["mistakes"]


@pytest.mark.parametrize(
    ("file", "kind", "line", "words"),
    [
        (
            "03_three_layer.py",
            "wrong-variable",
            28,
            "`d3` is not the derivative of the cost with respect to `z3` (line 21)",
        ),
        ("04_logistic_matrix.py", "scale", 21, "is 30 times too large, which equals m"),
        ("08_unrolled_net.py", "order", 27, "`dA.flatten()`"),
        ("10_bag_of_words.py", "overwrite", 17, "np.add.at"),
        ("17_swish_rule.py", "wrong-step", 18, "`g * (s + s * (1 - s))`"),
        ("25_stress.py", "nan", 9, "`(dist - D) / dist` gives NaN"),
        ("33_digits_net.py", "extra-term", 19, "`lam / m * T1` does not belong"),
        ("36_rnn.py", "transpose", 22, "must be transposed"),
    ],
)
def test_the_first_finding_says_what_is_wrong(file, kind, line, words):
    first = verified(PROGRAMS / "course" / file).findings[0]
    assert (first.kind, first.lines[0]) == (kind, line)
    assert words in first.message
