"""Models named by hf://, from a stand-in for the Hub's download call that lays files out as its cache does."""

import hashlib
import sys

import anylane
import huggingface_hub
import numpy as np
import onnx
import pytest
from tiny_models import model, random

COMMITS = {None: "a" * 40, "refs/pr/1": "b" * 40, "v1/x": "b" * 40}
WEIGHTS = {"a" * 40: random(300), "b" * 40: random(300, seed=1)}
LONG_NAME = "weights/" + "w" * 150


def repository_files(weights, location):
    parsed = onnx.load_from_string(
        model("(float[300] x) => (float[300] y) { y = Add(x, w) }", {"location": "Oslo"}, w=weights)
    )
    onnx.external_data_helper.set_external_data(parsed.graph.initializer[0], location)
    parsed.graph.initializer[0].ClearField("raw_data")
    return {"onnx/model.onnx": parsed.SerializeToString(), f"onnx/{location}": weights.tobytes()}


class Hub:
    def __init__(self, cache):
        self.cache, self.location, self.requests = cache, "model.data", []

    def download(self, repository, file, revision, **_):
        self.requests.append((repository, file, revision))
        commit = COMMITS.get(revision, revision)
        content = repository_files(WEIGHTS[commit], self.location)[file]
        blob, link = (
            self.cache / "blobs" / hashlib.sha256(content).hexdigest(),
            self.cache / "snapshots" / commit / file,
        )
        for path in (blob, link):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes(content)
        link.symlink_to(blob)
        return str(link)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download)
    return hub


@pytest.mark.parametrize("location", ["model.data", LONG_NAME], ids=["short", "long"])
@pytest.mark.parametrize(("suffix", "revision"), [("", None), ("@refs/pr/1", "refs/pr/1"), ("@v1%2Fx", "v1/x")])
def test_fetches_the_model_and_its_data_at_one_commit(hub, suffix, revision, location):
    hub.location, commit = location, COMMITS[revision]
    loaded = anylane.load(f"hf://owner/name{suffix}/onnx/model.onnx", "cpu")
    np.testing.assert_array_equal(loaded.run(np.zeros(300, np.float32))["y"], WEIGHTS[commit])
    assert hub.requests == [("owner/name", "onnx/model.onnx", revision), ("owner/name", f"onnx/{location}", commit)]


def test_data_outside_the_folder_is_neither_fetched_nor_read(hub):
    hub.location = "../other.data"
    with pytest.raises(anylane.Error, match=r"other\.data"):
        anylane.load("hf://owner/name/onnx/model.onnx")
    assert len(hub.requests) == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf://owner/name", "not of the form"),
        ("hf://owner/name/../model.onnx", "not of the form"),
        ("hf://owner/name/missing.onnx", "cannot fetch 'missing.onnx'"),
    ],
)
def test_bad_names_raise(hub, name, message):
    with pytest.raises(anylane.Error, match=message):
        anylane.load(name)


def test_says_which_package_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(anylane.Error, match="needs the huggingface_hub package"):
        anylane.load("hf://owner/name/model.onnx")
