"""Times the ways of reaching a model from Python, beside a run that moves no data.

tools/test-env .deps/frameworks/bin/python -m bench.interfaces MODEL.onnx... --device gpu
"""

import argparse
import multiprocessing
import pickle
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import anylane
import numpy as np

Way = tuple[str, Callable[[], object]]


def median_ms(call: Callable[[], object], seconds: float) -> float:
    """The first half of the time only warms up."""
    call()
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(samples) < 4:
        call()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples[len(samples) // 2 :])


def ways_to_run(load: Callable[[], anylane.Model]) -> Iterator[Way]:
    model = load()
    generator = np.random.default_rng(0)
    arrays = {
        info.name: generator.random([size or 1 for size in info.shape or ()]).astype(info.dtype)
        for info in model.inputs
    }
    yield "session, no data moved", model.session(arrays).run
    yield "arrays", partial(model.run, arrays)
    strided = {name: np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1) for name, array in arrays.items()}
    yield "arrays, channels last", partial(model.run, strided)
    tensors = {name: anylane.Tensor(array, model.device) for name, array in arrays.items()}
    yield "tensors, new outputs", partial(model.run, tensors, on_device=True)
    yield "tensors, into", partial(model.run, tensors, into=model.run(tensors, on_device=True))
    yield "pickling", partial(pickle.dumps, model)
    yield "load and first run", lambda: load().run(arrays)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield "in a worker, pickled each time", partial(pool.apply, model.run, (arrays,))


def ways_through_ultralytics(path: Path, device: anylane.Device, precision: str | None) -> Iterator[Way]:
    import anylane.ultralytics
    from ultralytics import YOLO

    anylane.ultralytics.enable()
    frame = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    options = {"device": device.id, "quantize": 16 if precision == "fp16" else None, "verbose": False}
    predict = partial(YOLO(path, "detect").predict, frame, conf=0.99, **options)
    yield "ultralytics' predict", predict
    for stage in ("preprocess", "inference", "postprocess"):
        print(f"{'':24}  of which {stage:24}{statistics.median(predict()[0].speed[stage] for _ in range(5)):10.3f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--yolo", nargs="+", type=Path, default=[], help="detectors to time through ultralytics too")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", choices=["fp16", "fp32"])
    parser.add_argument("--seconds", type=float, default=1, help="for each figure")
    options = parser.parse_args()
    for path in (*options.models, *options.yolo):
        load = partial(anylane.load, path, options.device, options.precision)
        groups = [ways_to_run(load)]
        if path in options.yolo:
            groups.append(ways_through_ultralytics(path, load().device, options.precision))
        for ways in groups:
            for name, call in ways:
                print(f"{path.stem:24}{name:35}{median_ms(call, options.seconds):10.3f} ms", flush=True)


if __name__ == "__main__":
    main()
