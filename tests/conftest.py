"""Fixtures for every Python test. Run the tests through tools/test-env, which points them at the build."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


def pytest_configure(config):
    config.addinivalue_line("markers", "plain_build(reason): skipped under a sanitizer")
    # A shell starts its background jobs with Ctrl-C ignored, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if "LD_PRELOAD" in os.environ and (mark := item.get_closest_marker("plain_build")):
        pytest.skip(mark.args[0])


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="a device to test; by default cpu, then llvmpipe (lavapipe)")
    parser.addoption("--full-size", action="store_true", help="whole networks at sizes too slow for a software GPU")


def pytest_generate_tests(metafunc):
    """Runs each test that takes `device` on every chosen one."""
    explicit = any("device" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "device" in metafunc.fixturenames and not explicit:
        metafunc.parametrize("device", metafunc.config.getoption("device") or ["cpu", "llvmpipe"], scope="session")


@pytest.fixture(scope="session")
def full_size(request):
    return request.config.getoption("full_size")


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
