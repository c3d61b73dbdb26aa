"""Training beside PyTorch: `python -m bench.training speed | accuracy`. It needs PyTorch and ultralytics."""

from __future__ import annotations

import argparse
import copy
import itertools
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import anylane
import anylane.torch
import anylane.ultralytics
import torch
from torch.utils._pytree import tree_leaves, tree_map
from ultralytics import YOLO
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel

from .shapes import write_shapes

NETWORKS = {"classify": "yolov8n-cls.yaml", "detect": "yolov8n.yaml", "segment": "yolov8n-seg.yaml"}


def median_ms(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def make_batch(count: int, size: int) -> dict[str, torch.Tensor]:
    """Seven boxes a picture, as COCO has."""
    boxes = torch.cat([0.25 + torch.rand(7 * count, 2) / 2, 0.05 + torch.rand(7 * count, 2) / 3], 1)
    owners, classes = torch.arange(count).repeat_interleave(7), torch.randint(80, (7 * count, 1))
    return {
        "img": torch.rand(count, 3, size, size),
        "bboxes": boxes,
        "batch_idx": owners.float(),
        "cls": classes.float(),
    }


def time_steps(
    network: DetectionModel, predict: Callable[..., Any], batch: dict[str, torch.Tensor], repeats: int
) -> dict[str, float]:
    """The median milliseconds of a step's parts, after one to warm up. The loss includes its own gradient."""
    optimiser = torch.optim.SGD(network.parameters(), 1e-4, 0.9, foreach=True)
    rows = []
    for _ in range(1 + repeats):
        marks = [time.perf_counter()]
        outputs = predict(batch["img"])
        marks.append(time.perf_counter())
        cut = tree_map(lambda output: output.detach().requires_grad_(), outputs)
        network.loss(batch, cut)[0].sum().backward()
        marks.append(time.perf_counter())
        pairs = [
            (whole, end.grad)
            for whole, end in zip(tree_leaves(outputs), tree_leaves(cut), strict=True)
            if end.grad is not None
        ]
        torch.autograd.backward(*zip(*pairs, strict=True))
        marks.append(time.perf_counter())
        optimiser.step()
        optimiser.zero_grad()
        marks.append(time.perf_counter())
        rows.append([1000 * (marks[i + 1] - marks[i]) for i in range(4)] + [1000 * (marks[4] - marks[0])])
    medians = map(statistics.median, zip(*rows[1:], strict=True))
    return dict(zip(["forward", "loss", "backward", "optimiser", "step"], medians, strict=True))


def print_profile(session: anylane.Session) -> None:
    steps = session.profile()
    totals: dict[str, float] = defaultdict(float)
    for step in steps:
        totals[step.primitive] += step.duration_ms
    print(f"  {len(steps)} steps:", ", ".join(f"{name} {total:.2f}" for name, total in totals.items()))
    for step in sorted(steps, key=lambda step: -step.duration_ms)[:12]:
        print(f"  {step.duration_ms:8.3f}  {step.primitive:10}{step.shape:46}{step.kernel:40}{step.nodes[:60]}")


def time_anylane(
    network: DetectionModel, batch: dict[str, torch.Tensor], precision: str, options: argparse.Namespace
) -> dict[str, float]:
    """Each pass is also timed alone, with all its tensors on the device. The rest of its time is copies and Python."""
    settings = {"device": options.device, "precision": precision, "threads": options.threads}
    predict = torch.compile(network._predict_once, backend="anylane", options=settings)
    times = time_steps(network, predict, batch, options.repeats)
    with mock.patch.object(anylane.Model, "run", autospec=True, side_effect=anylane.Model.run) as spy:
        network.loss(batch, predict(batch["img"]))[0].sum().backward()
    for name, call in zip(["forward", "backward"], spy.call_args_list[-2:], strict=True):
        session = call.args[0].session(call.args[1])
        median_ms(session.run, options.repeats)
        times[f"{name} on the device"] = median_ms(session.run, options.repeats)
        if options.profile:
            print_profile(session)
    times["copies"] = sum(times[name] - times[f"{name} on the device"] for name in ("forward", "backward"))
    return times


def time_cuda(network: DetectionModel, images: torch.Tensor, precision: str, repeats: int) -> dict[str, float]:
    """Both passes in eager mode. As a CUDA graph the same kernels never wait for Python."""
    torch.backends.cudnn.allow_tf32 = precision == "tf32"
    times = {}
    for name, layout in ("NCHW", torch.contiguous_format), ("NHWC", torch.channels_last):
        placed, given = copy.deepcopy(network).to("cuda", memory_format=layout), images.to("cuda", memory_format=layout)

        def passes(placed: DetectionModel = placed, given: torch.Tensor = given) -> None:
            with torch.autocast("cuda", enabled=precision == "fp16", cache_enabled=False):
                outputs = tree_leaves(placed(given))[:2]
            torch.autograd.grad(outputs, [weight for weight in placed.parameters() if weight.requires_grad], outputs)

        def finished_ms(work: Callable[[], object]) -> float:
            return median_ms(lambda: (work(), torch.cuda.synchronize()), repeats + 1)

        times[f"{name} eager"] = finished_ms(passes)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            passes()
        times[f"{name} as a graph"] = finished_ms(graph.replay)
    return times


def speed(options: argparse.Namespace) -> None:
    def report(name: str, times: dict[str, float]) -> None:
        print(f"{name}, ms:", ", ".join(f"{part} {value:.1f}" for part, value in times.items()), flush=True)

    torch.manual_seed(0)
    network = DetectionModel(options.network, verbose=False).train()
    network.args = get_cfg()
    batch = make_batch(options.batch, options.size or 640)
    for runtime in options.runtimes:
        for precision in options.precision if runtime != "torch-cpu" else ["fp32"]:
            own = copy.deepcopy(network)
            if runtime == "torch-cpu":
                report("PyTorch on the CPU", time_steps(own, own, batch, 2))
            elif runtime == "torch-cuda":
                report(f"PyTorch CUDA, {precision}", time_cuda(own, batch["img"], precision, options.repeats))
            elif precision != "tf32":
                report(f"Anylane, {precision}", time_anylane(own, batch, precision, options))


# Little augmentation and a short warm-up, so that a few hundred steps are enough.
SHORT_TRAINING = {
    "workers": 0, "cache": False, "plots": False, "val": False, "pretrained": False, "deterministic": False,
    "optimizer": "AdamW", "lr0": 0.002, "warmup_epochs": 0.5, "warmup_bias_lr": 0.0,
    "mosaic": 0.0, "close_mosaic": 0, "scale": 0.1, "translate": 0.0, "erasing": 0.0, "auto_augment": None,
}  # fmt: skip


@mock.patch("ultralytics.data.utils.check_font", lambda _: None)  # which would download one
def train_once(task: str, runtime: str, precision: str, settings: dict[str, Any], options: argparse.Namespace) -> str:
    model, start = YOLO(NETWORKS[task]), time.perf_counter()
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(options.threads or torch.get_num_threads()))
    if runtime == "anylane":
        results = anylane.ultralytics.train(model, options.device, amp=precision == "fp16", **settings)
    else:
        results = model.train(device=runtime.removeprefix("torch-"), amp=False, **settings)
    figures = [
        f"{name.removeprefix('metrics/')} {value:.3f}"
        for name, value in results.results_dict.items()
        if "mAP" in name or "top1" in name
    ]
    return f"{', '.join(figures)} in {time.perf_counter() - start:.0f} s"


def accuracy(options: argparse.Namespace) -> None:
    """From random weights."""
    size, counts = options.size or 64, {"train": options.pictures, "val": options.pictures // 200 * 32 or 8}
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as folder:
            settings = SHORT_TRAINING | {"data": str(write_shapes(Path(folder, "shapes"), task, size, counts))}
            settings |= {"imgsz": size, "batch": options.batch, "nbs": options.batch}
            settings |= {"epochs": options.epochs, "project": folder}
            for seed, runtime in itertools.product(options.seeds, options.runtimes):
                for precision in options.precision if runtime == "anylane" else ["fp32"]:
                    figures = train_once(task, runtime, precision, settings | {"seed": seed}, options)
                    print(f"{task}, seed {seed}, {runtime}, {precision}: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.training", description=__doc__)
    parser.add_argument("measure", choices=["speed", "accuracy"])
    parser.add_argument("--device", default="auto")
    parser.add_argument(
        "--runtimes", nargs="+", choices=["anylane", "torch-cpu", "torch-cuda"], default=["anylane", "torch-cpu"]
    )
    parser.add_argument(
        "--precision", nargs="+", choices=["fp32", "fp16", "tf32"], default=["fp32"], help="tf32 is for CUDA alone"
    )
    parser.add_argument("--threads", type=int)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--size", type=int, help="of the pictures: 640 for speed and 64 for accuracy")
    parser.add_argument("--network", default="yolov8n.yaml", help="speed: a detector of ultralytics'")
    parser.add_argument("--repeats", type=int, default=7, help="speed: steps to time")
    parser.add_argument("--profile", action="store_true", help="speed: list the slowest steps of each pass")
    parser.add_argument("--tasks", nargs="+", choices=list(NETWORKS), default=list(NETWORKS), help="accuracy")
    parser.add_argument("--pictures", type=int, default=1600, help="accuracy: how many to train on")
    parser.add_argument("--epochs", type=int, default=5, help="accuracy")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="accuracy")
    options = parser.parse_args()
    if options.threads:
        torch.set_num_threads(options.threads)
    {"speed": speed, "accuracy": accuracy}[options.measure](options)


if __name__ == "__main__":
    main()
