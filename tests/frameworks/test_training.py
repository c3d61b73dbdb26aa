"""Whole networks: one step against PyTorch in FP64, and ultralytics' train."""

import copy

import anylane
import anylane.ultralytics
import pytest
import torch
import torchvision
from frameworks.torch_checks import assert_close, assert_same_gradients, compiled
from torch.utils._pytree import tree_leaves
from ultralytics import YOLO
from ultralytics.nn.tasks import BaseModel

from bench.shapes import write_shapes

pytestmark = pytest.mark.filterwarnings("error::anylane.torch.FallbackWarning")


def loss_of(outputs):
    generator = torch.Generator().manual_seed(1)
    return sum((leaf - torch.randn(leaf.shape, generator=generator)).square().mean() for leaf in tree_leaves(outputs))


@pytest.mark.parametrize("name", ["resnet18", "yolov8n", "yolov8n-seg", "yolov8n-cls", "yolo11n"])
def test_a_step_is_pytorchs(name, device, full_size):
    if not full_size and (device != "cpu" or name not in ("resnet18", "yolo11n")):
        pytest.skip("it runs with --full-size")
    torch.manual_seed(0)
    network = (torchvision.models.resnet18() if name == "resnet18" else YOLO(f"{name}.yaml").model).train()
    reference, images = copy.deepcopy(network).double(), torch.rand(3, 3, 64, 96)
    loss, expected = loss_of(compiled(network, device)(images)), loss_of(reference(images.double()))
    (loss + expected).backward()
    assert_close(loss, expected, 1e-5)
    # A rounding that moves a ReLU's input across zero changes its gradient altogether.
    assert_same_gradients(network, reference, 3e-2 if name == "resnet18" else 1e-3)
    for (label, ours), theirs in zip(network.named_buffers(), reference.buffers(), strict=True):
        assert_close(ours, theirs, 1e-4, 1e-6, label)


SMALL = """
nc: 3
backbone: [[-1, 1, Conv, [16, 3, 2]], [-1, 1, Conv, [16, 3, 2]], [-1, 1, Conv, [32, 3, 2]]]
head: [{}]
"""
HEADS = {
    "classify": "[-1, 1, Classify, [nc]]",
    "detect": "[[2], 1, Detect, [nc]]",
    "segment": "[[2], 1, Segment, [nc, 8, 16]]",
}


@pytest.mark.parametrize("task", HEADS)
def test_ultralytics_trains_and_validates_as_it_does_alone(task, tmp_path, monkeypatch):
    (tmp_path / "small.yaml").write_text(SMALL.format(HEADS[task]))
    data = write_shapes(tmp_path / "shapes", task, 32, {"train": 12, "val": 4})
    settings = {"data": str(data), "imgsz": 32, "batch": 4, "nbs": 4, "epochs": 2, "project": str(tmp_path)}
    settings |= {"optimizer": "SGD", "plots": False, "pretrained": False}
    theirs, ours = (YOLO(tmp_path / "small.yaml", task) for _ in range(2))
    theirs.train(device="cpu", **settings)

    passes, run, original = [], anylane.Model.run, BaseModel._predict_once
    monkeypatch.setattr(anylane.Model, "run", lambda *call, **options: passes.append(1) or run(*call, **options))
    anylane.ultralytics.enable()
    try:
        ours.train(device="vulkan:cpu", **settings)  # what follows the colon is any name of Anylane's
    finally:
        anylane.ultralytics.disable()
    assert len(passes) == 2 * (3 * 2 + 1) + 1  # each epoch's steps and validation, then the best network's
    assert BaseModel._predict_once is original
    losses = [
        {key: value for key, value in model.trainer.read_results_csv().items() if "loss" in key}
        for model in (ours, theirs)
    ]
    assert all(min(values) > 0 for key, values in losses[1].items() if "train" in key and "sem" not in key)
    for key, values in losses[1].items():
        assert losses[0][key] == pytest.approx(values, rel=2e-3), key
    assert b"anylane" not in ours.trainer.best.read_bytes().replace(str(tmp_path).encode(), b"")


def test_a_network_that_stays_in_pytorch_is_said_to(tmp_path, monkeypatch):
    """As RT-DETR and YOLO-World do, with their own loops over the layers."""
    monkeypatch.setattr(BaseModel, "predict", lambda network, images, **_: network.model(images))
    (tmp_path / "small.yaml").write_text(SMALL.format(HEADS["classify"]))
    data = write_shapes(tmp_path / "shapes", "classify", 32, {"train": 12, "val": 4})
    settings = {"data": str(data), "imgsz": 32, "epochs": 1, "project": str(tmp_path), "plots": False}
    with pytest.warns(anylane.torch.FallbackWarning, match="PyTorch runs it"):
        anylane.ultralytics.train(YOLO(tmp_path / "small.yaml", "classify"), "cpu", pretrained=False, **settings)
