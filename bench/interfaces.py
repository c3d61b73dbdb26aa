"""Times each way of reaching a model from Python, beside a run that moves no data.

tools/test-env .deps/frameworks/bin/python -m bench.interfaces --device gpu

The models are YOLOv8n with random weights, at 32x32 and at 640x640.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anylane
import numpy as np

from .cluster import local_cluster

Way = tuple[str, Callable[[], object]]
Figure = tuple[str, float]


@dataclass(frozen=True)
class Subject:
    path: Path
    side: int
    device: anylane.Device
    precision: Any
    seconds: float

    def load(self) -> anylane.Model:
        return anylane.load(self.path, self.device, self.precision)

    def pixels(self) -> np.ndarray:
        return np.random.default_rng(0).integers(0, 256, (self.side, self.side, 3), np.uint8)

    def images(self) -> np.ndarray:
        return np.ascontiguousarray(self.pixels().transpose(2, 0, 1)[None] / 255, np.float32)

    def time(self, *ways: Way) -> Iterator[Figure]:
        """Medians in milliseconds. The first half of the time only warms up."""
        for name, call in ways:
            call()
            samples: list[float] = []
            end = time.perf_counter() + self.seconds
            while (start := time.perf_counter()) < end or len(samples) < 4:
                call()
                samples.append(time.perf_counter() - start)
            yield name, 1e3 * statistics.median(samples[len(samples) // 2 :])


def arrays(subject: Subject) -> Iterator[Figure]:
    import torch

    model, images = subject.load(), subject.images()
    tensor = anylane.Tensor(images, model.device)
    yield from subject.time(
        ("A session, no data moved", model.session(images).run),
        ("Tensors, with into", partial(model.run, tensor, into=model.run(tensor, on_device=True))),
        ("Arrays", partial(model.run, images)),
        ("Arrays, channels last", partial(model.run, np.moveaxis(np.moveaxis(images, 1, -1).copy(), -1, 1))),
        ("PyTorch's tensors", partial(model.run, torch.from_numpy(images))),
        ("Load and first run", lambda: subject.load().run(images)),
    )


def provider(subject: Subject) -> Iterator[Figure]:
    from anylane.onnxruntime import session

    loaded = session(subject.path, subject.device, subject.precision)
    yield from subject.time(("ONNX Runtime's provider", partial(loaded.run, None, {"images": subject.images()})))


def workers(subject: Subject) -> Iterator[Figure]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield from subject.time(
            ("A pool's worker", partial(pool.apply, subject.load().run, (subject.images(),))),
            ("The pool alone, returning its input", partial(pool.apply, np.asarray, (subject.images(),))),
        )


def ultralytics(subject: Subject) -> Iterator[Figure]:
    from anylane.ultralytics import enable
    from ultralytics import YOLO

    enable()
    options = {"device": f"vulkan:{subject.device.uuid or 'cpu'}", "imgsz": subject.side, "verbose": False}
    half = 16 if subject.precision == "fp16" else None
    for suffix in (".onnx", ".pt"):
        predict = partial(YOLO(subject.path.with_suffix(suffix)).predict, subject.pixels(), quantize=half, **options)
        yield from subject.time((f"ultralytics' predict, {suffix}", predict))


def ray(subject: Subject) -> Iterator[Figure]:
    """What one more JPEG file costs, since each job starts its worker anew."""
    from PIL import Image

    from examples.detect_with_ray import detect_folder

    detect = anylane.Detector(subject.path, subject.device, precision="fp16")
    yield from subject.time(("Detector", partial(detect, subject.pixels())))
    picture = Image.fromarray(subject.pixels()[:32, :32]).resize((subject.side, subject.side))
    seconds, further = [], max(2**17 // subject.side, 200)
    with tempfile.TemporaryDirectory() as pictures:
        for count in (1, 1, 1 + further):  # The first warms up.
            for number in range(count):
                picture.save(f"{pictures}/{number}.jpg")
            with tempfile.TemporaryDirectory() as results:
                start = time.perf_counter()
                detect_folder(subject.path, pictures, results, [subject.device.id])
                seconds.append(time.perf_counter() - start)
    yield "Ray, a job of one picture", 1e3 * seconds[1]
    yield "Ray, each further picture", 1e3 * (seconds[2] - seconds[1]) / further


GROUPS = {group.__name__: group for group in (arrays, provider, workers, ultralytics, ray)}


def export_yolo(folder: str, side: int) -> Path:
    from ultralytics import YOLO

    YOLO("yolov8n.yaml").save(checkpoint := Path(folder, f"{side}.pt"))
    return Path(YOLO(checkpoint).export(format="onnx", imgsz=side, simplify=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--sides", type=int, nargs="+", default=[32, 640])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", choices=["fp16", "fp32"])
    parser.add_argument("--seconds", type=float, default=1, help="for each figure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = {side: export_yolo(folder, side) for side in options.sides}
        device = anylane.load(paths[options.sides[0]], options.device).device
        for group in options.groups:
            with local_cluster(1) if group == "ray" else nullcontext():
                for side, path in paths.items():
                    for name, ms in GROUPS[group](Subject(path, side, device, options.precision, options.seconds)):
                        print(f"{side:4}  {name:38}{ms:10.3f} ms", flush=True)


if __name__ == "__main__":
    main()
