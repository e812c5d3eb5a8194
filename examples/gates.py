"""Logic gates as networks with weights set by hand. XNOR is not linearly separable, so it takes two layers."""

import numpy as np

import manual_bp

AND = [-30, 20, 20]
OR = [-10, 20, 20]
NOT_X1 = [10, -20, 0]
NOR = [10, -20, -20]

GATES = {"AND": [[AND]], "OR": [[OR]], "NOT_x1": [[NOT_X1]], "NOR": [[NOR]], "XNOR": [[AND, NOR], [OR]]}

if __name__ == "__main__":
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    columns = {"x1": X[:, 0], "x2": X[:, 1]} | {name: manual_bp.predict(thetas, X) for name, thetas in GATES.items()}
    for row in [columns, *zip(*columns.values(), strict=True)]:
        print("".join(f"{cell:>8}" for cell in row))
