"""The devices that a model can run on."""

from __future__ import annotations

import os
import threading
import warnings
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


@dataclass
class Context:
    """An open device and why it was chosen. Every name for that device leads to the same handle."""

    handle: _native.Handle
    device: Device
    reason: str
    is_inherited: bool = False

    def require_usable(self) -> None:
        if self.is_inherited:
            raise _native.Error("what is on a GPU does not survive a fork; start processes by spawning")


# Opening a GPU takes far longer than loading most models, so it stays open.
_contexts: dict[tuple[object, ...], Context] = {}
_opening = threading.RLock()
_overflows_told: dict[_native.Handle, int] = {}


def shared_context(device: str | Device | None, threads: int | None = None) -> Context:
    """A device is opened afresh only after one has failed, or under other settings."""
    name = device.id if isinstance(device, Device) else device or "auto"
    settings = os.environ.get("ANYLANE_DISABLE"), os.environ.get("ANYLANE_CACHE"), _native.device_failure_count()
    key = name, threads or 0, settings
    with _opening:
        if key not in _contexts:
            handle = _native.context_create(name, threads or 0)
            row, reason = _native.context_device(handle)
            found = device_from_row(row)
            identity = found.id, (threads or 0) if found.kind == "cpu" else 0, settings
            first = _contexts.setdefault(identity, Context(handle, found, "it was asked for"))
            _contexts[key] = Context(first.handle, found, reason)
        return _contexts[key]


def forget_inherited_contexts() -> None:
    global _opening
    _opening = threading.RLock()
    for context in _contexts.values():
        context.is_inherited = context.device.kind != "cpu"
    _contexts.clear()


def accepts_cpu(device: str | Device | None) -> bool:
    """Whether this is a wish that the CPU may meet, rather than a device's name."""
    return not isinstance(device, Device) and (device or "auto").lower() in ("auto", "high-performance", "low-power")


class OverflowWatch:
    """Warns the caller of a model or a job, once, of an overflow on its context that nobody has been told of."""

    def __init__(self, context: _native.Handle) -> None:
        self._context = context
        self._warned = False

    def check(self) -> None:
        count = _native.context_overflowed(self._context)
        if count == _overflows_told.get(self._context, 0):
            return
        _overflows_told[self._context] = count
        if not self._warned:
            self._warned = True
            warnings.warn("FP16 overflowed, so the model now runs in FP32", RuntimeWarning, stacklevel=3)
