"""Shares a device's memory among the compiled graphs and shapes, and explains a batch that cannot fit."""

# ruff: noqa: ANN401 (what a traced graph holds has no static type)
from __future__ import annotations

import itertools
import math
import re
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from .._devices import Device
from .._native import Error

_Result = TypeVar("_Result")
_IDLE_SHARE = 0.6  # of the device's memory, past which those that have waited longest give theirs up
_EXHAUSTED = re.compile("out of memory|this GPU's limit|this device allows")

_tenants: weakref.WeakSet[Tenant] = weakref.WeakSet()
_clock = itertools.count()


def bytes_of(like: Any) -> int:
    return math.prod(like.shape) * like.dtype.itemsize if hasattr(like, "shape") else 0


def _size_text(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"


class Tenant:
    """Keeps memory from run to run, and can do without it in between."""

    device: Device
    needed_bytes: int
    _last_run = -1

    def vacate(self) -> None:
        raise NotImplementedError

    def _make_room(self, budget: float) -> None:
        others = [tenant for tenant in _tenants if tenant.device == self.device and tenant is not self]
        for tenant in sorted(others, key=lambda tenant: -tenant._last_run):
            budget -= tenant.needed_bytes
            if budget < self.needed_bytes:
                _tenants.discard(tenant)
                tenant.vacate()

    def within_memory(self, work: Callable[[], _Result]) -> _Result:
        """The estimate is checked first, since a host that runs out of memory ends the process."""
        self._last_run = next(_clock)
        if self.needed_bytes <= self.device.memory_bytes:
            if self not in _tenants:
                self._make_room(_IDLE_SHARE * self.device.memory_bytes)
                _tenants.add(self)
            for _ in range(2):
                try:
                    return work()
                except (Error, MemoryError) as error:
                    if isinstance(error, Error) and not _EXHAUSTED.search(str(error)):
                        raise
                    cause = f" ({error})"
                self._make_room(0)
            self.vacate()
        else:
            cause = ""
        raise Error(
            f"this batch does not fit: it needs about {_size_text(self.needed_bytes)}, and {self.device.name} has "
            f"{_size_text(self.device.memory_bytes)} in all{cause}. Use a smaller batch or smaller images"
        )
