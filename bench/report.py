"""Turns measurements into ratios, and prints them as Markdown tables."""

import statistics
from collections.abc import Callable
from typing import Any

from bench.runtimes import PEERS, counterpart
from bench.suite import Network
from bench.timing import Measurement

Row = dict[str, Measurement]
FASTEST = "fastest peer"


def speedups(row: Row) -> dict[str, float]:
    """Each peer's time over Anylane's. A wrong result from Anylane earns no ratio."""
    ratios = {}
    for peer in (name for name in row if name in PEERS):
        theirs, ours = row[peer], row[counterpart(peer)]
        if theirs.median_ms and ours.median_ms and not ours.mismatch:
            ratios[peer] = theirs.median_ms / ours.median_ms
    return {**ratios, FASTEST: min(ratios.values())} if len(ratios) > 1 else ratios


def geometric_means(rows: dict[Network, Row]) -> dict[str, tuple[float, int]]:
    """For each peer, the mean and the number of rows that it covers."""
    ratios = [speedups(row) for row in rows.values()]
    columns = {peer: [row[peer] for row in ratios if peer in row] for peer in (*PEERS, FASTEST)}
    return {peer: (statistics.geometric_mean(column), len(column)) for peer, column in columns.items() if column}


def markdown(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def time_cell(measurement: Measurement, ratio: float | None) -> str:
    if measurement.median_ms is None:
        return "failed"
    cell = f"{measurement.median_ms:#.4g}".rstrip(".") + ("*" if measurement.mismatch else "")
    return f"{cell} ({ratio:.2f}x)" if ratio else cell


def time_table(rows: dict[Network, Row], names: list[str]) -> str:
    lines = [["Median ms", "Input", *names, "Anylane's error"]]
    for network, row in rows.items():
        ratios, error = speedups(row), row[names[0]].error
        cells = [time_cell(row[name], ratios.get(name)) for name in names]
        lines.append([network.name, "x".join(map(str, network.shape)), *cells, "" if error is None else f"{error:.1e}"])
    means = {
        peer: f"{mean:.2f}x" + (f" ({count} rows)" if count < len(rows) else "")
        for peer, (mean, count) in geometric_means(rows).items()
    }
    lines.append(["Geometric mean", "", *(means.get(name, "") for name in names), ""])
    return markdown(lines) + (f"\n\nAgainst each row's fastest peer: {means[FASTEST]}" if FASTEST in means else "")


def figure_table(title: str, rows: dict[Network, Row], names: list[str], figure: Callable[[Measurement], float]) -> str:
    lines = [
        [network.name, *("" if row[name].failure else f"{figure(row[name]):.0f}" for name in names)]
        for network, row in rows.items()
    ]
    return markdown([[title, *names], *lines])


def as_text(rows: dict[Network, Row], names: list[str], with_costs: bool) -> str:
    sections = [time_table(rows, names)]
    if with_costs:
        sections.append(figure_table("File to first result, ms", rows, names, lambda each: each.load_ms))
        sections.append(figure_table("Peak memory, MiB", rows, names, lambda each: each.peak_mib))
    notes = [
        f"* {network.name}, {name}: {problem.splitlines()[0][:300]}"
        for network, row in rows.items()
        for name, measurement in row.items()
        if (problem := measurement.failure or measurement.mismatch)
    ]
    return "\n\n".join(sections + (["\n".join(notes)] if notes else []))


def as_json(rows: dict[Network, Row]) -> dict[str, Any]:
    def describe(measurement: Measurement) -> dict[str, Any]:
        fields = {key: value for key, value in vars(measurement).items() if key != "samples_ms"}
        return {"median_ms": measurement.median_ms, "runs": len(measurement.samples_ms), **fields}

    return {
        "rows": [
            {
                "name": network.name,
                "shape": network.shape,
                "runtimes": {name: describe(measurement) for name, measurement in row.items()},
                "speedups": speedups(row),
            }
            for network, row in rows.items()
        ],
        "geometric_means": {peer: {"speedup": mean, "rows": n} for peer, (mean, n) in geometric_means(rows).items()},
    }
