"""Fills the cache with each network's model and reference. What is there already is kept."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from bench.compare import TOLERANCES, require_sensitive
from bench.seeded import CHECKED_SEED, OTHER_SEED
from bench.suite import Network

CORES = len(os.sched_getaffinity(0))


def prepare_timed(network: Network, folder: Path, threads: int) -> None:
    """The reference is ONNX Runtime's, and is sensitive enough for half precision."""
    from bench.reference import run_oracle

    model = network.model_path(folder)
    if not model.exists():
        from bench.export import export

        partial = model.with_suffix(".partial")
        export(network, partial, [])
        partial.replace(model)
    inputs = [network.sample(seed) for seed in (CHECKED_SEED, OTHER_SEED)]
    expected, other = run_oracle(model, inputs, threads)
    require_sensitive(other, expected, TOLERANCES["fp16"], network.layout)
    network.save_reference(folder, expected)


Recipe = Callable[[Network, Path, int], None]


def attempt(recipe: Recipe, network: Network, folder: Path, threads: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)  # PyTorch is not imported yet.
    os.dup2(2, 1)  # Exporters print, and standard output is for the report.
    try:
        recipe(network, folder, threads)
    except Exception as error:
        print(f"{network.name} could not be built: {type(error).__name__}: {error!s:.300}", flush=True)
    else:
        print(f"built {network.name}", flush=True)


def prepare(networks: list[Network], folder: Path, jobs: int, recipe: Recipe) -> list[Network]:
    """Returns the networks that are ready, having said why any other is not."""
    folder.mkdir(parents=True, exist_ok=True)
    if missing := [network for network in networks if not network.reference_path(folder).exists()]:
        threads = min(jobs, 2 * jobs // len(missing) or 1)  # Networks differ in size, so some cores come free early.
        with ProcessPoolExecutor(min(jobs, len(missing)), mp_context=get_context("spawn")) as pool:
            list(pool.map(functools.partial(attempt, recipe, folder=folder, threads=threads), missing))
    return [network for network in networks if network.reference_path(folder).exists()]
