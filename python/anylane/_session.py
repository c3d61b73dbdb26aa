"""Running with the tensors kept on the device: for timing, profiling and tuning."""

from __future__ import annotations

import threading
from typing import NamedTuple

from . import _native
from ._arguments import Array, allocate
from ._devices import Context, OverflowWatch
from ._tensor import Tensor


class SessionInfo(NamedTuple):
    weight_bytes: int
    working_bytes: int
    operations: int
    """A multiply-add counts as two."""
    step_count: int
    half_precision: bool
    overflowed: bool
    """FP16 overflowed once, so that run was redone in FP32, as later ones are done."""


class Step(NamedTuple):
    nodes: str
    primitive: str
    shape: str
    kernel: str
    stage: int
    """Steps of one stage run side by side."""
    start_ms: float
    duration_ms: float
    operations: int
    bytes: int


class Session:
    """A model with its inputs on the device, made by `Model.session`. Threads that share one take turns."""

    def __init__(self, context: Context, model: _native.Handle, inputs: list[Tensor], output_names: list[str]) -> None:
        self._context = context
        self._handle = _native.session_create(model)
        self._output_names = output_names
        self._lock = threading.Lock()
        self._overflow = OverflowWatch(context.handle)
        self._inputs = inputs
        _native.session_bind(self._handle, [(tensor, tensor._number) for tensor in inputs])

    def run(self) -> None:
        """Submits the work and waits for it. The outputs stay on the device."""
        with self._turn():
            _native.session_run(self._handle)
        self._overflow.check()

    def outputs(self) -> dict[str, Array]:
        """Copies of the last run's outputs."""
        with self._turn():
            names = enumerate(self._output_names)
            return {name: _native.session_download(self._handle, index, allocate) for index, name in names}

    def info(self) -> SessionInfo:
        with self._turn():
            return SessionInfo(*_native.session_describe(self._handle))

    def profile(self) -> list[Step]:
        """Runs once, timing each step."""
        with self._turn():
            return [Step(*row) for row in _native.session_profile(self._handle)]

    def tune(self) -> int:
        """Times the candidate kernels and keeps the winners in the cache. Gives the number of steps that changed."""
        with self._turn():
            return _native.session_tune(self._handle)

    def _turn(self) -> threading.Lock:
        self._context.require_usable()
        return self._lock
