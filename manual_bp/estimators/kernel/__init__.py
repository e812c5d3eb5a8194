"""The kernel classifier: `tuning` picks the width and penalty, `stages` the centres, and `solver` the coefficients."""
