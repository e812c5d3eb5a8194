"""The kernel classifier: `tuning` picks the width and penalty, and `stages` the centres and a solver."""
