"""Runs models again and again, and counts the results that differ in any bit from the first.

tools/test-env env PYTHONPATH=build/python:tests python -m reliability.repeats model.onnx --device gpu
"""

import argparse
import sys
import time

import anylane
import numpy as np
import tiny_models


def count_differing(source, device, precision, runs):
    """Every tenth run follows one on another input, whose leftovers must not show."""
    model = anylane.load(source, device, precision=precision)
    usual, other = (
        {
            info.name: anylane.Tensor(tiny_models.random(*info.shape, seed=seed).astype(info.dtype), model.device)
            for info in model.inputs
        }
        for seed in range(2)
    )

    def bits(feeds):
        return [array.view(np.uint8) for array in model.run(feeds).values()]

    def same(first, second):
        return all(map(np.array_equal, first, second))

    first, differing = bits(usual), 0
    for number in range(1, runs):
        if number % 10 == 1:
            assert not same(bits(other), first), "the model ignores its input"
        differing += not same(bits(usual), first)
    return differing


def main():
    parser = argparse.ArgumentParser(description="Checks that repeated runs give the same bits.")
    parser.add_argument("models", nargs="+", help="with fixed shapes")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", choices=["fp16"])
    parser.add_argument("--runs", type=int, default=1000)
    options = parser.parse_args()
    failed = False
    for path in options.models:
        start = time.monotonic()
        differing = count_differing(path, options.device, options.precision, options.runs)
        seconds, precision = time.monotonic() - start, options.precision or "as declared"
        print(f"{path}, {precision}: {differing} of {options.runs} runs differ ({seconds:.0f} s)", flush=True)
        failed |= differing > 0
    return failed


if __name__ == "__main__":
    sys.exit(main())
