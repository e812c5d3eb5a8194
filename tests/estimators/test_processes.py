import os
import socket
import subprocess
import sys

import numpy as np

import manual_bp
from tests.estimators import worker


def run_pair(folder, devices, second_dies_in=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    extras = [[], [str(second_dies_in)] if second_dies_in else []]
    processes = [
        subprocess.Popen(
            [sys.executable, worker.__file__, str(port), str(rank), folder, *extra],
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank, extra in enumerate(extras)
    ]
    try:
        return [(process.communicate(timeout=120)[1], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_two_processes_survive_a_kill_and_match_one(tmp_path):
    (message, status), _ = run_pair(tmp_path, 1, second_dies_in=4)
    assert status != 0
    # A survivor that is waiting inside a step is ended by JAX, whose words are about the missing heartbeat.
    assert "Another training process has ended" in message or "heartbeat" in message.lower()
    assert 3 <= manual_bp.load(tmp_path / "checkpoint").n_iter_ <= 4

    results = run_pair(tmp_path, 2)
    assert [status for _, status in results] == [0, 0], results
    alone = manual_bp.MLPClassifier((8,), **worker.SETTINGS).fit(*worker.sorted_digits())
    for rank in range(2):
        together = manual_bp.load(tmp_path / f"model-{rank}")
        np.testing.assert_array_equal(together.classes_, alone.classes_)
        np.testing.assert_allclose(together.validation_losses_, alone.validation_losses_, rtol=1e-9)
        np.testing.assert_allclose(together.thetas_[0], alone.thetas_[0], atol=1e-9)
