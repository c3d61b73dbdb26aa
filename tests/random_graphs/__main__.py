"""Tries many seeds, and shrinks each failure, crashes included.

tools/test-env env PYTHONPATH=build/python:tests python -m random_graphs --count 5000
"""

import argparse
import functools
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np
import onnx
from random_graphs.compare import describe, disagreement, shrink
from random_graphs.generator import generate


class Worker:
    """Compares in another process, which is replaced when it dies."""

    def __init__(self, device, precision):
        self.settings, self.pool = (device, precision), None

    def __call__(self, model, feeds):
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.pool.submit(disagreement, model, feeds, *self.settings).result()
        except BrokenProcessPool:
            self.pool = None
            return "the process died"


def search(options, first):
    """Tries every `jobs`th seed from the `first`th on. Gives how many failed and how many were tried."""
    worker, failures, tried = Worker(options.device, options.precision), 0, 0
    deadline = time.monotonic() + options.seconds
    for seed in range(options.seed + first, options.seed + options.count, options.jobs):
        if failures == options.failures or time.monotonic() > deadline:
            break
        tried += 1
        model, feeds = generate(seed, options.layers)
        if not worker(model, feeds):
            continue
        failures += 1
        print(f"seed {seed}: {worker(model, feeds)}", flush=True)
        model, feeds = shrink(model, feeds, worker)
        print(f"seed {seed}, shrunk: {worker(model, feeds)}\n{describe(model, feeds)}\n", flush=True)
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            onnx.save(model, options.keep / f"{seed}.onnx")
            for name, array in feeds[0].items():
                np.save(options.keep / f"{seed}-{name}.npy", array)
    if worker.pool:
        worker.pool.shutdown()
    return failures, tried


def main():
    parser = argparse.ArgumentParser(description="Compares random graphs with ONNX Runtime.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["fp16"])
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--layers", type=int, default=14, help="at most, in one graph")
    parser.add_argument("--failures", type=int, default=5, help="a search stops after so many")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="or after so long")
    parser.add_argument("--keep", type=Path, help="a folder for the shrunk models and their inputs")
    parser.add_argument("--jobs", type=int, default=1, help="how many searches share the seeds")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as searches:
        counts = searches.map(functools.partial(search, options), range(options.jobs))
        failures, tried = map(sum, zip(*counts, strict=True))
    print(f"{failures} of {tried} graphs failed")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
