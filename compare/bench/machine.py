"""What a benchmark ran on."""

import os
import platform
from importlib import metadata
from typing import Any

from jax_impl.devices import available_devices, find_device


def describe_machine() -> dict[str, Any]:
    wanted = {"gradtwin", "jax", "numpy", "scikit-learn", "torch"}
    versions = {package.name: package.version for package in metadata.distributions() if package.name in wanted}
    return {
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        "gpu": find_device("gpu").device_kind if "gpu" in available_devices() else None,
        "versions": {"python": platform.python_version(), **dict(sorted(versions.items()))},
    }
