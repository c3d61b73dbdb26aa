"""The C++ wrapper, through its example, which also joins graphs and carries state."""

import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def example():
    path = Path(shutil.which("anylane")).parents[1] / "examples" / "smooth_frames"
    if not path.exists():
        pytest.skip("there was no C++ compiler to build the example")
    return path


def test_state_is_carried_and_reset(example, device):
    lines = subprocess.run([example, device], capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[1:] == ["frame 0: 4", "frame 1: 6", "frame 2: 7", "frame 3: 4"]


def test_a_failure_is_an_exception_with_the_message(example):
    result = subprocess.run([example, "abacus"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "abacus" in result.stderr
