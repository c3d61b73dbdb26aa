"""Fixtures for every Python test. Run the tests through tools/test-env, which points them at the build."""

import subprocess
from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


@pytest.fixture(scope="session", params=["cpu", "llvmpipe"])
def device(request):
    """The CPU backend, then the Vulkan backend on lavapipe."""
    return request.param


@pytest.fixture(scope="session")
def corpus():
    """Third-party models and pictures, which are kept outside the repository."""
    if not CORPUS.is_dir():
        pytest.skip(f"there is no corpus at {CORPUS}")
    return CORPUS


@pytest.fixture
def command(tmp_path):
    """Runs the anylane command in the test's own folder, and asserts its exit status."""

    def run(*arguments, status=0):
        result = subprocess.run(
            ["anylane", *map(str, arguments)], cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
