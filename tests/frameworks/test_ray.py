"""The Ray Data example, on a cluster that stays within this machine."""

import os
import signal

import anylane
import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image
from tiny_models import model

from bench.cluster import local_cluster
from examples import detect_with_ray

# One box, whose score is the picture's brightness.
BRIGHTNESS = model(
    """(float[1,3,32,32] x) => (float[1,5,8] y) {
        mean = ReduceMean<keepdims = 0>(x)
        scores = Mul(mean, place)
        y = Add(scores, boxes)
    }""",
    {"names": "{0: 'thing'}"},
    place=np.eye(1, 40, 32, np.float32).reshape(1, 5, 8),
    boxes=np.tile(np.float32([16, 16, 8, 8, 0])[:, None], (1, 1, 8)),
)


@pytest.fixture
def cluster():
    with local_cluster(2):
        yield


@pytest.mark.plain_build("Ray forks among threads, which can leave AddressSanitizer's allocator locked before GCC 14")
def test_a_killed_worker_loses_no_picture(cluster, tmp_path, monkeypatch):
    pictures, notes = tmp_path / "pictures", tmp_path / "notes"
    pictures.mkdir()
    notes.mkdir()
    (tmp_path / "model.onnx").write_bytes(BRIGHTNESS)
    (pictures / "broken.jpg").write_bytes(b"not a picture")
    for level in range(100, 160):
        Image.new("RGB", (32, 32), (level,) * 3).save(pictures / f"{level}.png")

    class MortalWorker(detect_with_ray.Worker):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            (notes / f"worker {os.getpid()} {self.detect.device.kind}").touch()

        def row(self, path, content):
            if path.endswith("120.png") and not (notes / "killed").exists():
                (notes / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().row(path, content)

    monkeypatch.setattr(detect_with_ray, "Worker", MortalWorker)
    monkeypatch.setattr(detect_with_ray, "BATCH_SIZE", 4)
    devices = [device.id for device in anylane.devices()]
    detect_with_ray.detect_folder(tmp_path / "model.onnx", str(pictures), str(tmp_path / "results"), devices)

    rows = sorted(pyarrow.parquet.read_table(tmp_path / "results").to_pylist(), key=lambda row: row["path"])
    assert [row["path"] for row in rows] == sorted(map(str, pictures.iterdir()))
    assert "cannot identify" in rows.pop()["error"]
    for level, row in enumerate(rows, 100):
        score = pytest.approx(level / 255, abs=1e-3)
        assert row["detections"] == [{"index": 0, "name": "thing", "score": score, "box": [12, 12, 20, 20]}]
    assert (notes / "killed").exists()
    assert {note.name.split()[2] for note in notes.glob("worker *")} == {"software", "cpu"}
