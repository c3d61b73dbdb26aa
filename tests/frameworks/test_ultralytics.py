"""ultralytics' predict, track and val on Anylane, against the same calls on PyTorch and ONNX Runtime."""

import copy
import itertools
import re
import shutil
import socket

import anylane
import anylane.ultralytics
import numpy as np
import onnx
import pytest
import skimage.data
import torch
import yaml
from anylane.ultralytics import _inference, _stages
from PIL import Image
from tiny_models import photograph
from ultralytics import YOLO
from ultralytics.nn import tasks

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")

VULKAN = "vulkan:llvmpipe"
SIZE = 64
# These need no resizing, which ultralytics does one way for a map of scores and another for an exported map of classes.
PICTURES = [photograph(48, SIZE), 255 - photograph(SIZE, 40)]
FAMILIES = {
    "detect": "yolo26n.yaml",
    "segment": "yolo26n-seg.yaml",
    "pose": "yolo26n-pose.yaml",
    "obb": "yolo26n-obb.yaml",
    "classify": "yolo26n-cls.yaml",
    "semantic": "yolo26n-sem.yaml",
    "depth": "yolo26n-depth.yaml",
}


@pytest.fixture(autouse=True)
def runs(monkeypatch, tmp_path):
    """The device of each run of a YOLO on Anylane. No test may look up a host."""
    devices, hosts, run = [], [], anylane.Model.run

    def counted_run(model, inputs, **options):
        if model.inputs[0].name == "images":
            devices.append(model.device.kind)
        return run(model, inputs, **options)

    monkeypatch.setattr(anylane.Model, "run", counted_run)
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: hosts.append(host) or [])
    monkeypatch.chdir(tmp_path)
    yield devices
    anylane.ultralytics.disable()
    assert not hosts


@pytest.fixture
def loads(monkeypatch):
    """The source, device and precision of each YOLO that is loaded."""
    calls = []
    monkeypatch.setattr(_inference, "load", lambda *given: calls.append(given) or anylane.load(*given))
    return calls


def small_checkpoint(family, folder):
    """Narrow and shallow, with statistics and a head that let the picture reach the results."""
    torch.manual_seed(0)
    description = tasks.yaml_model_load(family) | {"nc": 1 if "pose" in family else 3}
    description["scales"] = {"n": [0.1, 0.125, 1024]}
    (folder / family).write_text(yaml.safe_dump(description))
    model = YOLO(folder / family)
    norms = [module for module in model.model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.weight.data.fill_(0.3)
    for module in model.model.model[-1].modules():
        if isinstance(module, torch.nn.Conv2d) and module.bias is not None and module.out_channels <= 3:
            module.bias.data.zero_()
        elif isinstance(module, torch.nn.Linear):
            module.weight.data *= 20
    patches = torch.from_numpy(skimage.data.astronaut()).unfold(0, 96, 128).unfold(1, 96, 128).flatten(0, 1)
    with torch.no_grad():
        model.model.train()(patches / 255)
    for norm in norms:  # A channel that hardly varied must not magnify what another picture brings.
        norm.running_var.fill_(norm.running_var.mean())
    model.save(folder / "small.pt")
    return folder / "small.pt"


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return small_checkpoint("yolo11n.yaml", tmp_path_factory.mktemp("detector"))


@pytest.fixture(scope="module")
def detector_file(detector):
    return YOLO(detector).export(format="onnx", imgsz=SIZE, simplify=False)


def parts_of(result):
    names = ("boxes", "obb", "masks", "keypoints", "probs", "semantic_mask", "depth")
    return {name: np.asarray(part.data, float) for name in names if (part := getattr(result, name)) is not None}


def assert_same_results(found, expected):
    assert len(found) == len(expected) > 0
    for ours, theirs in zip(map(parts_of, found), map(parts_of, expected), strict=True):
        assert ours.keys() == theirs.keys()
        assert all(part.size for part in theirs.values())
        for name, part in theirs.items():
            if "mask" in name:
                assert np.mean(ours[name] != part) < 1e-3
            else:
                np.testing.assert_allclose(ours[name], part, rtol=1e-3, atol=1e-3, err_msg=name)


def data_set(task, results, folder):
    """Labelled with the given results, so that the same network scores well on it."""
    if task == "classify":
        for split, index in itertools.product(("train", "val"), range(3)):
            (folder / split / str(index)).mkdir(parents=True)
            Image.fromarray(results[index % 2].orig_img[..., ::-1]).save(folder / split / str(index) / "picture.png")
        return folder
    for part in ("images", "labels", "masks", "depth"):
        (folder / part).mkdir(parents=True)
    for index, result in enumerate(results):
        Image.fromarray(result.orig_img[..., ::-1]).save(folder / f"images/{index}.png")
        if task == "semantic":
            Image.fromarray(np.uint8(result.semantic_mask.data)).save(folder / f"masks/{index}.png")
        elif task == "depth":
            np.save(folder / f"depth/{index}.npy", result.depth.data)
        else:
            result.save_txt(labels := folder / f"labels/{index}.txt")
            labels.write_text(re.sub(r"-\S+", "0", labels.read_text()))
    description = {"train": "images", "val": "images", "names": results[0].names, "kpt_shape": [17, 3]}
    (folder / "data.yaml").write_text(
        yaml.safe_dump(description | ({"masks_dir": "masks"} if task == "semantic" else {}))
    )
    return folder / "data.yaml"


@pytest.mark.parametrize("task", FAMILIES)
def test_every_task_from_a_checkpoint_and_from_a_file(task, tmp_path, runs, loads):
    checkpoint, options = small_checkpoint(FAMILIES[task], tmp_path), {"imgsz": SIZE, "max_det": 5}
    expected = YOLO(checkpoint).predict(PICTURES, **options)
    first, second = (next(iter(parts_of(result).values())) for result in expected)
    assert first.shape != second.shape or not np.allclose(first, second, rtol=1e-2)

    before = set(tmp_path.iterdir())
    anylane.ultralytics.enable()
    assert_same_results(YOLO(checkpoint).predict(PICTURES, device="vulkan:cpu", **options), expected)
    assert set(tmp_path.iterdir()) == before

    (tmp_path / "small.onnx").write_bytes(loads[0][0])
    found = YOLO("small.onnx").predict(PICTURES, device="cpu", **options)
    validation = {"data": data_set(task, expected, tmp_path / "data"), "plots": False, "project": tmp_path, **options}
    validation["max_det"] = 300
    scores = YOLO("small.onnx").val(device="cpu", **validation).results_dict
    anylane.ultralytics.disable()
    assert_same_results(found, YOLO("small.onnx").predict(PICTURES, **options))
    assert scores == pytest.approx(YOLO("small.onnx").val(**validation).results_dict, abs=0.002)
    assert scores["fitness"] > 0
    assert runs[:3] == ["cpu"] * 3


def test_device_is_chosen(detector, detector_file, runs, loads):
    expected = YOLO(detector_file).predict(PICTURES[0], max_det=5)
    anylane.ultralytics.enable()
    for options in ({}, {"device": "cpu", "quantize": 16}, {"device": "vulkan:0"}):
        assert_same_results(YOLO(detector_file).predict(PICTURES[0], max_det=5, **options), expected)
    with pytest.raises(anylane.Error, match="no Vulkan GPU"):
        YOLO(detector_file).predict(PICTURES[0], device="vulkan")
    assert [given[1:] for given in loads] == [("auto", None), ("cpu", "fp16"), ("vulkan:0", None), ("gpu", None)]
    for options in ({}, {"device": "cpu"}, {"device": VULKAN, "augment": True}):
        YOLO(detector).predict(PICTURES[0], imgsz=SIZE, **options)
    assert runs == ["cpu", "cpu", "software"]


@pytest.mark.parametrize("classes", [None, 2])
def test_candidates_hold_every_anchor_over_the_threshold(device, classes):
    anchors = np.random.default_rng(0).random((2, 8, 700), np.float32)
    best = anchors[:, 4 : 4 + (classes or 4)].max(1)
    for threshold, columns in [(2, 7), (0.9, (best > 0.9).sum(1).max()), (0.1, 700)]:
        found = _stages.candidates(anylane.Tensor(anchors, device), classes, threshold)
        assert found.shape == (2, 8, columns)
        for kept, given, scores in zip(found, anchors, best, strict=True):
            assert set(map(tuple, given.T[scores > threshold])) <= set(map(tuple, kept.T))


def test_checkpoint_tracks_on_vulkan_and_keeps_its_weights(detector, runs):
    frames = [photograph(128, 140)[:, shift : shift + 128].copy() for shift in (0, 1, 2)]
    options = {"imgsz": SIZE, "max_det": 5, "tracker": "bytetrack.yaml"}
    expected = YOLO(detector).track(frames, **options)
    anylane.ultralytics.enable()
    model = YOLO(detector)
    weights = copy.deepcopy(model.model.state_dict())
    found = model.track(frames, device=VULKAN, **options)
    assert found[0].boxes.is_track
    assert_same_results(found, expected)
    assert set(runs) == {"software"}
    torch.testing.assert_close(model.model.state_dict(), weights)


def test_head_that_chooses_its_boxes_follows_the_options(tmp_path, runs):
    checkpoint = small_checkpoint("yolo26n.yaml", tmp_path)
    calls = [{"imgsz": size, "nms": False, "max_det": 5} for size in (128, SIZE)]
    expected = [YOLO(checkpoint).predict(PICTURES[0], **call) for call in calls]
    anylane.ultralytics.enable()
    model = YOLO(checkpoint)
    for call, results in zip(calls, expected, strict=True):
        assert_same_results(model.predict(PICTURES[0], device="vulkan:cpu", **call), results)
    assert len(runs) == 2


def trained_yolo11n(corpus, folder):
    """The corpus has it quantised, with the names of the fused module's parameters."""
    graph = onnx.load(corpus / "yolo-int8/yolo11n_int8.onnx").graph
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor).astype(np.float32) for tensor in graph.initializer}
    model = YOLO("yolo11n.yaml")
    model.model.fuse(verbose=False).model[9].cv1.act = torch.nn.SiLU()
    for name, parameter in model.model.named_parameters():
        if f"{name}_quantized" in arrays:
            arrays[name] = (arrays[f"{name}_quantized"] - arrays[f"{name}_zero_point"]) * arrays[f"{name}_scale"]
        parameter.data = torch.from_numpy(arrays[name])
    model.save(folder / "trained.pt")
    return folder / "trained.pt"


def test_trained_model_gives_the_same_boxes_and_accuracy(corpus, tmp_path, runs, full_size):
    pictures = shutil.copytree(corpus / "coco-val27", tmp_path / "coco", copy_function=shutil.copyfile)
    names = (pictures / "names.txt").read_text().splitlines()
    data = tmp_path / "coco.yaml"
    data.write_text(yaml.safe_dump({"path": str(pictures), "train": "images", "val": "images", "names": names}))
    checkpoint = trained_yolo11n(corpus, tmp_path)
    samples = [skimage.data.astronaut()[..., ::-1], skimage.data.coffee()[..., ::-1]]
    size, device = (640, VULKAN) if full_size else (256, "vulkan:cpu")
    for source in (YOLO(checkpoint).export(format="onnx", imgsz=size, simplify=False), checkpoint):
        options = {"data": data, "imgsz": size, "plots": False, "project": tmp_path}
        anylane.ultralytics.disable()
        expected = YOLO(source).val(device="cpu", **options).box
        boxes = YOLO(source).predict(samples, imgsz=size)
        anylane.ultralytics.enable()
        assert_same_results(YOLO(source).predict(samples, imgsz=size, device=device), boxes)
        runs.clear()
        found = YOLO(source).val(device=device, **options).box
        assert runs
        assert expected.map > 0.2
        assert (found.map, found.map50) == pytest.approx((expected.map, expected.map50), abs=0.002)
