"""Times whole jobs, from pixels to results, beside their networks alone: python -m bench.jobs --help"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import anylane
import numpy as np
from PIL import Image

from bench.dequantise import dequantise

Size = tuple[int, int]  # width, height
Row = tuple[str, Size, Callable[[], Any], Callable[[], Any]]  # a name, then the job and its network alone


def median_ms(run: Callable[[], Any], seconds: float) -> float:
    """Of the second half of the runs, by when a GPU's clocks have risen."""
    run()
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[len(times) // 2 :])


class Jobs:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.corpus, self.scratch = options, options.corpus, scratch
        self.settings = options.device, options.precision, options.threads
        self.photograph = Image.open(options.corpus / "coco-val27/images" / options.photograph)

    def pictures(self, *sizes: Size) -> Iterator[tuple[Size, Any]]:
        for size in sizes:
            yield size, np.asarray(self.photograph.convert("RGB").resize(size))

    def alone(self, path: Path, *shape: int) -> Callable[[], None]:
        model = anylane.load(path, *self.settings)
        sizes = shape or [size or 1 for size in model.inputs[0].shape or ()]
        return model.session(np.random.default_rng(0).random(sizes, np.float32)).run

    def forms(self, name: str, size: Size, job: Any, alone: Any, *images: Any, scale: int = 0) -> Iterator[Row]:  # noqa: ANN401
        """From arrays, and on a GPU from tensors that are there already."""
        places: dict[str, Any] = {"arrays": np.array}
        if job.device.kind != "cpu":
            places["tensors"] = partial(anylane.Tensor, device=self.options.device)
        for form, place in places.items():
            out = {"out": place(images[0].repeat(scale, 0).repeat(scale, 1))} if scale else {}
            yield f"{name}, {form}", size, partial(job, *map(place, images), **out), alone

    def detect(self, name: str = "yolov8n") -> Iterator[Row]:
        path = dequantise(self.corpus / f"yolo-int8/{name}_int8.onnx", self.scratch / f"{name}.onnx")
        alone = self.alone(path)
        for size, pixels in self.pictures((640, 360), (1920, 1080)):
            job = anylane.Detector(path, *self.settings)
            yield from self.forms(f"{name}, {len(job(pixels))} found", size, job, alone, pixels)

    def masks(self) -> Iterator[Row]:
        return self.detect("yolov8n-seg")

    def classify(self) -> Iterator[Row]:
        path = self.options.classifier
        alone = self.alone(path)
        for size, pixels in self.pictures((500, 375), (4032, 3024)):
            yield from self.forms(path.stem, size, anylane.Classifier(path, *self.settings), alone, pixels)

    def upscale(self) -> Iterator[Row]:
        path = self.corpus / "radeonml/upscale2x_fast.pb"
        for size, pixels in self.pictures((317, 179), self.options.large):
            job, alone = anylane.Upscaler(path, *self.settings), self.alone(path, 1, *pixels.shape)
            yield from self.forms(path.stem, size, job, alone, pixels, scale=job.scale)

    def denoise(self) -> Iterator[Row]:
        path = self.corpus / "oidn/rt_hdr_alb_nrm.tza"
        for size, pixels in self.pictures((317, 179), self.options.large):
            alone = self.alone(path, 1, 9, *(-(-side // 16) * 16 for side in size[::-1]))
            images = [pixels.astype(np.float32) / 255] * 3
            yield from self.forms(path.stem, size, anylane.Denoiser(path, *self.settings), alone, *images, scale=1)

    def race_ultralytics(self) -> None:
        """The command is timed from its start to its exit, and ultralytics only once it is loaded and warm."""
        import ultralytics

        path = dequantise(self.corpus / "yolo-int8/yolov8n_int8.onnx", self.scratch / "yolov8n.onnx")
        yolo = ultralytics.YOLO(path, "detect")
        yolo(self.photograph, verbose=False)
        for source in self.options.race:
            start = time.perf_counter()
            count = sum(1 for _ in yolo(source, stream=True, verbose=False))
            middle = time.perf_counter()
            lines = subprocess.check_output(["anylane", "detect", path, source, "--json", "-d", "cpu"]).splitlines()
            ours, theirs = len(lines) / (time.perf_counter() - middle), count / (middle - start)
            print(f"{source.name}: {ours:.1f}/s against ultralytics' {theirs:.1f}/s, {ours / theirs:.2f}x")


def main() -> None:
    names = ["detect", "masks", "classify", "upscale", "denoise"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(names)}; by default all")
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus"), help="the trained models")
    parser.add_argument("--photograph", default="000000001000.jpg", help="in the corpus")
    parser.add_argument("--classifier", type=Path, default=Path("build/models/resnet50.onnx"))
    parser.add_argument("--large", type=lambda text: tuple(map(int, text.split("x"))), default=(1920, 1080))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seconds", type=float, default=0.6, help="for each figure")
    parser.add_argument("--race", type=Path, nargs="+", help="instead, detect in these beside ultralytics on the CPU")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs = Jobs(options, Path(scratch))
        if options.race:
            return jobs.race_ultralytics()
        networks: dict[Callable[[], Any], float] = {}
        for job in options.jobs or names:
            for name, size, whole, alone in getattr(jobs, job)():
                whole_ms = median_ms(whole, options.seconds)
                if alone not in networks:
                    networks = {alone: median_ms(alone, options.seconds)}
                print(f"{job:9}{name:36}{size[0]:5}x{size[1]:<5}{whole_ms:9.3f} ms, network {networks[alone]:.3f} ms")


if __name__ == "__main__":
    main()
