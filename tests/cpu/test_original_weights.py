"""A model keeps its weights as they were read out of memory, and does not depend on its file."""

import re
import subprocess
import sys
from pathlib import Path

import anylane
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux sets weights aside")

SIDE = 512
GENERATOR = np.random.default_rng(0)
FILTERS = GENERATOR.standard_normal((2, SIDE, SIDE, 3, 3), np.float32) / 64
MEBIBYTES = FILTERS.nbytes / 2**20


@pytest.fixture
def path(tmp_path):
    """Two padded convolutions, whose kernel and packed form depend on the size of the input."""
    nodes = [helper.make_node("Conv", [a, f"w{i}"], [b], pads=[1] * 4) for i, (a, b) in enumerate(["xt", "ty"])]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, SIDE, "h", "w"])] for name in "xy"]
    weights = [numpy_helper.from_array(each, f"w{i}") for i, each in enumerate(FILTERS)]
    model = helper.make_model(helper.make_graph(nodes, "g", *ends, weights))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "model.onnx"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYLANE_CACHE", str(tmp_path / "new" / "cache"))
    return tmp_path / "new" / "cache"


def check(model, side):
    x = expected = GENERATOR.standard_normal((SIDE, side, side), np.float32)
    for filters in FILTERS:
        padded = np.pad(expected, [(0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
        expected = np.tensordot(filters, windows, [(1, 2, 3), (0, 3, 4)])
    assert np.linalg.norm(model.run(x[None])["y"][0] - expected) < 1e-4 * np.linalg.norm(expected)


def mebibytes_mapped_from(folder, key):
    pattern = rf"{re.escape(str(folder))}/#.*?\n{key}: +(\d+) kB"
    return sum(map(int, re.findall(pattern, Path("/proc/self/smaps").read_text(), re.DOTALL))) / 1024


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(bytes(path.stat().st_size // 2)), Path.unlink])
def test_new_shapes_compile_whatever_happens_to_the_file(path, cache, damage):
    model = anylane.load(path, "cpu")
    check(model, 1)
    damage(path)
    check(model, 12)


def test_originals_are_not_resident_and_leave_nothing_behind(path, cache):
    if subprocess.check_output(["stat", "-fc%T", path], text=True).strip() in ("tmpfs", "ramfs"):
        pytest.skip("the temporary folder is in memory")
    model = anylane.load(path, "cpu")
    check(model, 1)
    assert mebibytes_mapped_from(cache, "Size") == pytest.approx(MEBIBYTES, rel=0.01)
    assert mebibytes_mapped_from(cache, "Rss") == 0
    assert not list(cache.iterdir())
    del model
    assert mebibytes_mapped_from(cache, "Size") == 0


def test_weights_from_memory_stay_off_the_disk(path, cache):
    model = anylane.load(path.read_bytes(), "cpu")
    check(model, 1)
    assert mebibytes_mapped_from(cache, "Size") == 0


def test_an_unusable_cache_is_harmless(path, monkeypatch):
    monkeypatch.setenv("ANYLANE_CACHE", str(path / "not a folder"))
    check(anylane.load(path, "cpu"), 1)


def test_a_limit_on_the_size_of_files_is_respected(path, cache):
    limited = ["sh", "-c", 'ulimit -f 1000 && exec "$@"', "sh", "anylane"]
    subprocess.run([*limited, "bench", path, "-d", "cpu", "--shape", f"1x{SIDE}x1x1", "--runs", "1"], check=True)
