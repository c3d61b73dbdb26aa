"""The devices that a model can run on."""

from __future__ import annotations

import os
import threading
import warnings
import weakref
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from . import _native

DeviceKind: TypeAlias = Literal["cpu", "discrete", "integrated", "software"]


@dataclass(frozen=True)
class Device:
    id: str
    """Either "cpu" or "vulkan:N"."""
    name: str
    kind: DeviceKind
    arithmetic: str
    """The best that it has, such as "cooperative-matrix" or "avx2"."""
    memory_bytes: int
    driver: str
    uuid: str


def device_from_row(row: tuple[Any, ...]) -> Device:
    identifier, name, kind, *rest = row
    return Device(identifier, name, get_args(DeviceKind)[kind], *rest)


def devices() -> list[Device]:
    """The Vulkan devices, then the CPU."""
    return [device_from_row(row) for row in _native.devices()]


def open_context(device: str | Device | None, threads: int | None) -> _native.Handle:
    return _native.context_create(device.id if isinstance(device, Device) else device, threads or 0)


class Context:
    """An open device, which its models and tensors share."""

    def __init__(self, handle: _native.Handle) -> None:
        row, reason = _native.context_device(handle)
        self.handle = handle
        self.device = device_from_row(row)
        self.reason: str = reason


_contexts: weakref.WeakValueDictionary[tuple[object, ...], Context] = weakref.WeakValueDictionary()
_contexts_lock = threading.Lock()


def shared_context(device: str | Device | None, threads: int | None = None) -> Context:
    settings = threads or 0, os.environ.get("ANYLANE_DISABLE"), os.environ.get("ANYLANE_CACHE")
    key = device.id if isinstance(device, Device) else device or "auto", *settings
    with _contexts_lock:
        context = _contexts.get(key)
        if context is None:
            context = _contexts[key] = Context(open_context(device, threads))
            first = _contexts.setdefault((context.device.id, *settings), context)
            if context.device.kind != "cpu":
                context.handle = first.handle
        return context


class OverflowWatch:
    """Warns the caller of a model or a job, once, that FP16 overflowed on its context."""

    def __init__(self, context: _native.Handle) -> None:
        self._context = context
        self._warned = False

    def check(self) -> None:
        if not self._warned and _native.context_overflowed(self._context):
            self._warned = True
            warnings.warn("FP16 overflowed, so the model now runs in FP32", RuntimeWarning, stacklevel=3)
