"""Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research), from its four IDX files."""

import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compare.verification.errors import BadInput

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def load_fashion(folder: Path) -> Data:
    def read(name: str, header: int) -> np.ndarray:
        try:
            return np.frombuffer(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        except (OSError, EOFError) as error:
            raise BadInput(
                f"This workload needs Fashion-MNIST, but {name}-ubyte.gz in {folder} cannot be read ({error}). "
                "Install Debian's dataset-fashion-mnist, or name the folder with --data."
            ) from None

    def images(part: str) -> np.ndarray:
        return read(f"{part}-images-idx3", 16).reshape(-1, 784) / np.float32(255)

    return Data(images("train"), read("train-labels-idx1", 8), images("t10k"), read("t10k-labels-idx1", 8))
