"""The disk fills, or the process dies, part of the way through a file. A limit on file sizes stands in for both."""

import os
import resource
import signal
import subprocess

import numpy as np
import pytest
import tiny_models
from PIL import Image

EARLIER = b"an earlier result"
WRITERS = {
    "out/y.npy": ["run", "same.onnx", "--input", "x.npy", "-o", "out"],
    "out/big.png": ["upscale", "twice.onnx", "in.png", "-o", "out/big.png"],
    "out/big.jpg": ["upscale", "twice.onnx", "in.png", "-o", "out/big.jpg"],
    "out/big.exr": ["upscale", "twice.onnx", "in.png", "-o", "out/big.exr"],
    "out/big.pfm": ["upscale", "twice.onnx", "in.png", "-o", "out/big.pfm"],
}


@pytest.fixture
def folder(tmp_path):
    twice = "(float[1,3,h,w] x) => (float[1,3,a,b] y) { y = Resize(x, , scales) }"
    (tmp_path / "twice.onnx").write_bytes(tiny_models.model(twice, scales=np.float32([1, 1, 2, 2])))
    (tmp_path / "same.onnx").write_bytes(tiny_models.UNCHANGED_PICTURE)
    (tmp_path / "convolution.onnx").write_bytes(tiny_models.CONVOLUTION)
    Image.fromarray(tiny_models.photograph(48, 64)).save(tmp_path / "in.png")
    np.save(tmp_path / "x.npy", tiny_models.random(1, 3, 48, 64))
    (tmp_path / "out").mkdir()
    return tmp_path


def run_with_room(folder, arguments, room, dies=False):
    """Past `room` bytes a write fails as on a full disk, or else kills the process."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if dies else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    settings = os.environ | {"ANYLANE_CACHE": str(folder / "cache")}
    return subprocess.run(
        ["anylane", *arguments], cwd=folder, env=settings, preexec_fn=limit, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize("room", [0, 1000])
@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_an_error_and_leaves_the_old_file_alone(name, room, folder):
    (folder / name).write_bytes(EARLIER)
    result = run_with_room(folder, [*WRITERS[name], "--device", "cpu"], room)
    assert result.returncode == 1
    assert name in result.stderr
    assert [path.read_bytes() for path in (folder / "out").iterdir()] == [EARLIER]


@pytest.mark.parametrize("name", WRITERS)
def test_death_while_writing_leaves_the_old_file_alone(name, folder):
    (folder / name).write_bytes(EARLIER)
    room = 0 if name.endswith(".exr") else 1000  # After a short write, its writer gives up rather than try again.
    assert run_with_room(folder, [*WRITERS[name], "--device", "cpu"], room, dies=True).returncode == -signal.SIGXFSZ
    assert [path.read_bytes() for path in (folder / "out").iterdir()] == [EARLIER]


def test_results_that_cannot_be_printed_are_a_failure():
    with open("/dev/full", "w") as full:
        assert subprocess.run(["anylane", "devices", "--json"], stdout=full, check=False).returncode == 1


@pytest.mark.parametrize("dies", [False, True], ids=["full disk", "death"])
def test_a_cache_that_was_cut_short_changes_nothing(dies, folder, device, command, monkeypatch):
    np.save(folder / "x.npy", tiny_models.random(1, 3, 4, 4))
    common = ["convolution.onnx", "--input", "x.npy", "--device", device]
    assert run_with_room(folder, ["tune", *common], 20, dies).returncode != 0
    assert dies or not [path for path in (folder / "cache").rglob("*") if path.is_file() and path.stat().st_size == 20]
    monkeypatch.setenv("ANYLANE_CACHE", str(folder / "cache"))
    command("run", *common, "-o", "out")
    expected = tiny_models.reference(tiny_models.CONVOLUTION, np.load(folder / "x.npy"))
    np.testing.assert_allclose(np.load(folder / "out" / "y.npy"), expected, atol=1e-5)
