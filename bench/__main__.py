"""Builds the suite, times Anylane beside its peers in one run, and checks every timed result against ONNX Runtime."""

import argparse
import importlib.metadata
import json
import sys
from pathlib import Path

from bench import report, suite
from bench.compare import TOLERANCES
from bench.prepare import CORES, prepare, prepare_timed
from bench.runtimes import DEFAULT_PEERS, PEERS, RUNTIMES, Task, counterpart
from bench.timing import measure


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", default=["suite"], help=f"suite (default), untuned, timm/NAME, {', '.join(suite.NETWORKS)}")
    add("--device", default="auto", help="as for the anylane command")
    add("--precision", nargs="+", choices=TOLERANCES, help="default: fp32 on the CPU, both on a GPU")
    add("--peers", nargs="*", choices=PEERS, help="default: the usual ones that are installed")
    add("--host", action="store_true", help="on a GPU, time Anylane from host array to host array whatever the peers")
    add("--threads", type=int, default=CORES, help="for every runtime alike")
    add("--tune", action="store_true", help="let Anylane time its candidate kernels first")
    add("--small", action="store_true", help="small inputs, for a software GPU")
    add("--rounds", type=int, default=5, help="turns for each runtime on each row")
    add("--seconds", type=float, default=0.3, help="length of a turn")
    add("--together", type=int, default=1, metavar="ROWS", help="rows to load at once on a GPU with memory to spare")
    add("--cache", type=Path, default=suite.CACHE, help="where the built models are kept")
    add("--build-only", action="store_true", help="fill the cache and stop")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser


def find_device(request: str) -> tuple[str, str]:
    """What to ask Anylane for, and the device's name."""
    import anylane
    from onnx import parser

    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    )
    try:
        device = anylane.load(model.SerializeToString(), device=request).device
    except anylane.Error as error:
        sys.exit(str(error))
    return ("cpu" if device.id == "cpu" else request), device.name


def choose_runtimes(options: argparse.Namespace, kind: str) -> list[str]:
    peers = options.peers
    if peers is None:
        peers = [name for name in DEFAULT_PEERS[kind] if RUNTIMES[name].installed]
    ours = ["anylane-resident" if kind == "gpu" else "anylane", *map(counterpart, peers), *["anylane"] * options.host]
    return [*dict.fromkeys(ours), *peers]


def versions(names: list[str]) -> dict[str, str]:
    owners = importlib.metadata.packages_distributions()
    packages = (owner for name in names for owner in owners.get(RUNTIMES[name].package, ()))
    return {package: importlib.metadata.version(package) for package in packages}


def time_rows(tasks: list[Task], names: list[str], options: argparse.Namespace) -> dict[suite.Network, report.Row]:
    rows: dict[suite.Network, report.Row] = {}
    for first in range(0, len(tasks), options.together):
        batch = tasks[first : first + options.together]
        print(f"timing {', '.join(task.network.name for task in batch)}", file=sys.stderr)
        results = measure(batch, names, options.rounds, options.seconds)
        rows.update(zip((task.network for task in batch), results, strict=True))
    return rows


def compare_runtimes(networks: list[suite.Network], device: str, device_name: str, options: argparse.Namespace) -> bool:
    """Prints a report for each precision, and returns whether Anylane was right throughout."""
    kind = "cpu" if device == "cpu" else "gpu"
    names, right, documents = choose_runtimes(options, kind), True, []
    packages = versions(names)
    for precision in options.precision or (["fp32"] if kind == "cpu" else ["fp16", "fp32"]):
        tasks = [Task(network, options.cache, device, precision, options.threads, options.tune) for network in networks]
        rows = time_rows(tasks, names, options)
        title = [device_name, precision, f"{options.threads} threads", *map(" ".join, packages.items())]
        print(f"\n{', '.join(title)}\n\n{report.as_text(rows, names, with_costs=kind == 'cpu')}", flush=True)
        right &= all(row[name].error is not None for row in rows.values() for name in names if name not in PEERS)
        setting = {"device": device_name, "precision": precision, "threads": options.threads, "tuned": options.tune}
        documents.append({**setting, "versions": packages, **report.as_json(rows)})
        if options.json:
            options.json.write_text(json.dumps(documents, indent=1))
    return right


def main() -> int:
    parser = argument_parser()
    options = parser.parse_args()
    if min(options.threads, options.rounds, options.seconds, options.together) <= 0:
        parser.error("--threads, --rounds, --seconds and --together must be positive")
    device, device_name = (options.device, "") if options.build_only else find_device(options.device)
    try:
        networks = suite.select(options.rows, "cpu" if device == "cpu" else "gpu")
    except KeyError as name:
        parser.error(f"there is no row {name}")
    if options.small:
        networks, options.cache = [network.small() for network in networks], options.cache / "small"
    built = prepare(networks, options.cache, CORES, prepare_timed)
    right = options.build_only or compare_runtimes(built, device, device_name, options)
    return 0 if right and built == networks else 1


if __name__ == "__main__":
    sys.exit(main())
