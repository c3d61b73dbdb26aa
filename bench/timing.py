"""Times runtimes in turns. Each has its own process, stopped between turns so that its idle threads cannot spin."""

import importlib
import os
import re
import signal
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.compare import TOLERANCES, Mismatch, Outputs, require_close
from bench.runtimes import RUNTIMES, Loaded, Task

CPU_WARM_UP_SECONDS = 0.05
GPU_WARM_UP_SECONDS = 0.3  # A GPU's clocks take this long to rise.
PATIENCE_SECONDS = 600


@dataclass
class Measurement:
    samples_ms: list[float] = field(default_factory=list)
    load_ms: float = 0  # from file to first result
    peak_mib: float = 0  # resident host memory, beyond what the imports and the input took
    error: float | None = None  # of the worst part, when within the tolerance
    mismatch: str = ""
    failure: str = ""

    @property
    def median_ms(self) -> float | None:
        return statistics.median(self.samples_ms) if self.samples_ms and not self.failure else None


def memory_mib(key: str) -> float:
    return int(re.findall(rf"{key}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1024


def check(task: Task, outputs: Outputs) -> dict[str, Any]:
    expected = task.network.load_reference(task.folder)
    try:
        return {"error": require_close(outputs, expected, TOLERANCES[task.precision], task.network.layout)}
    except Mismatch as mismatch:
        return {"mismatch": str(mismatch)}


def take_turn(loaded: Loaded, seconds: float, warm_up: float = GPU_WARM_UP_SECONDS) -> tuple[list[float], Any]:
    """Returns the times and the last result."""
    begin = time.perf_counter()
    while time.perf_counter() < begin + warm_up:
        loaded.run()
    begin = time.perf_counter()
    samples_ms: list[float] = []
    while not samples_ms or time.perf_counter() < begin + seconds:
        start = time.perf_counter()
        result = loaded.run()
        samples_ms.append((time.perf_counter() - start) * 1e3)
    return samples_ms, result


def serve(name: str, task: Task, connection: Connection) -> None:
    """Loads, takes a turn for each length that it is sent, and at zero checks the last timed result."""
    os.dup2(2, 1)  # Some peers print, and standard output is for the report.
    try:
        runtime, array = RUNTIMES[name], task.network.sample()
        importlib.import_module(runtime.package)
        if runtime.convert:
            runtime.convert(task)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        baseline, start = memory_mib("VmRSS"), time.perf_counter()
        loaded = runtime.load(task, array)
        result = loaded.run()
        connection.send({"load_ms": (time.perf_counter() - start) * 1e3})
        warm_up = GPU_WARM_UP_SECONDS if task.on_gpu else CPU_WARM_UP_SECONDS
        while seconds := connection.recv():
            samples_ms, result = take_turn(loaded, seconds, warm_up)
            connection.send({"samples_ms": samples_ms, "peak_mib": memory_mib("VmHWM") - baseline})
        connection.send(check(task, loaded.outputs(result)))
    except Exception as error:
        connection.send({"failure": f"{type(error).__name__}: {error}".strip()})


class Worker:
    def __init__(self, name: str, task: Task) -> None:
        self.measurement = Measurement()
        context = get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(name, task, theirs))
        self.process.start()
        theirs.close()

    def signal(self, number: int) -> None:
        if self.process.pid and self.process.is_alive():
            os.kill(self.process.pid, number)

    def send(self, seconds: float) -> None:
        self.signal(signal.SIGCONT)
        if self.process.is_alive():
            self.connection.send(seconds)

    def receive(self) -> None:
        if self.measurement.failure:
            return
        news: dict[str, Any]
        try:
            news = self.connection.recv() if self.connection.poll(PATIENCE_SECONDS) else {"failure": "no answer"}
        except (EOFError, ConnectionError):
            self.process.join()
            news = {"failure": f"the process ended with status {self.process.exitcode}"}
        self.measurement.samples_ms += news.pop("samples_ms", [])
        vars(self.measurement).update(news)
        if self.measurement.failure:
            self.close()
        self.signal(signal.SIGSTOP)

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def measure(tasks: list[Task], names: list[str], rounds: int, seconds: float) -> list[dict[str, Measurement]]:
    """On a GPU all load at once, which saves minutes of compiling. On the CPU loading is timed, so they queue."""
    with ExitStack() as stack:
        rows: list[dict[str, Worker]] = [{} for _ in tasks]
        for task, row in zip(tasks, rows, strict=True):
            for name in names:
                row[name] = Worker(name, task)
                stack.callback(row[name].close)
                if not task.on_gpu:
                    row[name].receive()
        workers = [worker for row in rows for worker in row.values()]
        for worker in workers if tasks[0].on_gpu else ():
            worker.receive()
        for worker in (worker for row in rows for _ in range(rounds) for worker in row.values()):
            worker.send(seconds)
            worker.receive()
        for worker in workers:
            worker.send(0)
        for worker in workers:
            worker.receive()
        return [{name: worker.measurement for name, worker in row.items()} for row in rows]
