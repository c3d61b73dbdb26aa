"""Taking models to other processes, by pickling and by forking."""

from __future__ import annotations

import collections
import copy
import os
import threading
import warnings
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from . import _native
from ._devices import Device, forget_inherited_contexts
from ._graph import Graph


class _Recipe(NamedTuple):
    identity: bytes
    arguments: tuple[object, ...]
    options: dict[str, object]


_Kind = TypeVar("_Kind", bound="Portable")

_living: weakref.WeakValueDictionary[bytes, Portable] = weakref.WeakValueDictionary()
# A pool sends the model along with every task, so a worker keeps the last few that it was sent.
_received: collections.deque[Portable] = collections.deque(maxlen=4)
_loading = threading.RLock()


def _settled(source: object) -> object:
    """The source in a form that later changes, to it or to the working folder, leave alone."""
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike) and os.path.exists(source):
        return os.path.join(os.getcwd(), source)
    return copy.copy(source) if isinstance(source, Graph) else source


class Portable:
    """Pickles as the arguments that made it, and is made from them again when it is first used.

    Loading any sooner would raise its errors inside the unpickler, for which a process pool waits for ever.
    """

    device: Device
    device_reason: str
    _recipe: _Recipe

    def __new__(cls, *arguments: object, **options: object) -> Self:
        arguments = (*map(_settled, arguments[:1]), *arguments[1:])
        if "source" in options:
            options["source"] = _settled(options["source"])
        return _create(cls, _Recipe(os.urandom(16), arguments, options))

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, (type(self), self._recipe, self._was_on_gpu())

    def _was_on_gpu(self) -> bool:
        device = vars(self).get("device")
        return device.kind != "cpu" if device else bool(vars(self).get("_unloaded_from_gpu"))

    def _load(self) -> None:
        _, arguments, options = self._recipe
        if any(isinstance(value, Iterator) for value in (*arguments, *options.values())):
            raise _native.Error("what was made from an iterator cannot be made again in another process")
        loaded = object.__new__(type(self))
        type(self).__init__(loaded, *arguments, **options)
        vars(self).update(vars(loaded))
        if vars(self).pop("_unloaded_from_gpu") and self.device.kind == "cpu":
            warnings.warn(f"in this process the model runs on the CPU: {self.device_reason}", RuntimeWarning, 3)

    if not TYPE_CHECKING:  # Type checkers would take any name for an attribute.

        def __getattr__(self, name: str) -> object:
            if not name.startswith("__"):
                with _loading:
                    if "_unloaded_from_gpu" in vars(self):
                        self._load()
            return object.__getattribute__(self, name)


def _create(kind: type[_Kind], recipe: _Recipe) -> _Kind:
    created = _living[recipe.identity] = object.__new__(kind)
    created._recipe = recipe
    return created


def _receive(kind: type[Portable], recipe: _Recipe, was_on_gpu: bool) -> Portable:
    found = _living.get(recipe.identity)
    if found is None:
        found = _create(kind, recipe)
        vars(found)["_unloaded_from_gpu"] = was_on_gpu
        _received.append(found)
    return found


def _note_threads() -> None:
    global _forked_among_threads
    _forked_among_threads = threading.active_count() > 1


def _begin_child() -> None:
    """A model on the CPU goes on sharing its parent's weights, unless another thread may have held one of its locks."""
    global _loading
    _loading = threading.RLock()
    _native.process_begin(threading.get_ident(), object())
    forget_inherited_contexts()
    for inherited in list(_living.values()):
        if (was_on_gpu := inherited._was_on_gpu()) or _forked_among_threads:
            inherited.__dict__ = {"_recipe": inherited._recipe, "_unloaded_from_gpu": was_on_gpu}


_forked_among_threads = False
_native.process_begin(threading.main_thread().ident, object())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_note_threads, after_in_child=_begin_child)
