import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SAMPLES = [
    pytest.param(code, id=f"{page.name}-{i}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for i, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
]


@pytest.mark.parametrize("code", SAMPLES)
def test_python_samples_run(code, tmp_path, monkeypatch):
    """Each sample carries its own assertions."""
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "sample"})
