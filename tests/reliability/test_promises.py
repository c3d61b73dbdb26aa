"""The tests that docs/reliability.md names exist, and what no other test covers of its table."""

import re
from pathlib import Path

import pytest
import tiny_models

ROOT = Path(__file__).resolve().parents[2]


def test_every_named_test_exists():
    table = (ROOT / "docs" / "reliability.md").read_text().partition("## What is tested")[2].partition("\n## ")[0]
    named = set(re.findall(r"`(\w+_\w+_\w+)`", table))
    sources = "".join(
        path.read_text() for pattern in ["*.c", "*.py"] for path in (ROOT / "tests").rglob(f"test_{pattern}")
    )
    assert len(named) > 30
    assert named - set(re.findall(r"^(?:def|static \w+) (\w+)\(", sources, re.MULTILINE)) == set()


@pytest.mark.parametrize("verb", ["bench", "profile"])
def test_the_device_is_always_named(verb, command, tmp_path):
    (tmp_path / "model.onnx").write_bytes(tiny_models.MEAN_COLOUR)
    result = command(verb, "model.onnx")
    assert re.search(r"Device: \S+, .+ \(.+\)", result.stdout + result.stderr)
