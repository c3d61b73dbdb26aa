"""Building a network from operators, which have ONNX's names, attributes and meaning."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arguments import as_strings, as_tensor, as_text, number_of
from ._native import Error

_Kind = IntEnum("_Kind", "INT FLOAT STRING INTS FLOATS STRINGS TENSOR GRAPH")  # As anl_attribute_type counts them.
_INTEGER, _REAL = (int, np.integer, np.bool_), (int, float, np.integer, np.floating)

# A body may use the names of the graph around it, so no two graphs make the same name.
_serial_numbers = itertools.count()


def _new_name(stem: str) -> str:
    return f"{stem}#{next(_serial_numbers)}"


def _attribute(name: str, value: object) -> tuple[int, object]:
    if isinstance(value, Graph):
        return _Kind.GRAPH, copy.copy(value)
    if isinstance(value, np.ndarray):
        return _Kind.TENSOR, as_tensor(value.copy())
    if isinstance(value, str):
        return _Kind.STRING, as_text(value)
    if isinstance(value, _INTEGER):
        return _Kind.INT, int(value)
    if isinstance(value, _REAL):
        return _Kind.FLOAT, float(value)
    if isinstance(value, Sequence):
        if all(isinstance(item, _INTEGER) for item in value):
            return _Kind.INTS, as_tensor(np.array(value, np.int64))
        if all(isinstance(item, _REAL) for item in value):
            return _Kind.FLOATS, as_tensor(np.array(value, np.float32))
        if all(isinstance(item, str) for item in value):
            return _Kind.STRINGS, as_strings(value)
    raise Error(f'attribute "{name}" cannot be {value!r}')


class Graph:
    """A network under construction, for `load`. Tensors are joined by name. One thread at a time may use it."""

    def __init__(self) -> None:
        self._additions: list[tuple[Callable[..., None], tuple[object, ...]]] = []

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle holds only the additions, and replays them when it is used."""
        return {"_additions": list(self._additions)}

    @cached_property
    def _handle(self) -> _native.Handle:
        handle = _native.graph_create()
        for add, arguments in self._additions:
            add(handle, *arguments)
        return handle

    def _add(self, add: Callable[..., None], *arguments: object) -> None:
        add(self._handle, *arguments)
        self._additions.append((add, arguments))

    def input(self, name: str, shape: Iterable[int | None] | None, dtype: DTypeLike = "float32") -> str:
        """Declares an input and gives its name. A size, or the whole shape, may be None: the run then decides it."""
        self._add(_native.graph_add_input, as_text(name), None if shape is None else tuple(shape), number_of(dtype))
        return name

    def constant(self, value: object, name: str | None = None) -> str:
        """Adds a copy of an array and gives its name. Python's own floats become float32."""
        array, number = as_tensor(value)
        if array.dtype == np.float64 and not hasattr(value, "dtype"):
            array, number = as_tensor(array.astype(np.float32))
        name = name or _new_name("constant")
        self._add(_native.graph_add_constant, as_text(name), (array.copy(), number))
        return name

    @overload
    def node(
        self, operator: str, /, *inputs: object, outputs: int | list[str] | tuple[str, ...], **attributes: object
    ) -> tuple[str, ...]: ...
    @overload
    def node(self, operator: str, /, *inputs: object, outputs: str | None = None, **attributes: object) -> str: ...
    def node(
        self,
        operator: str,
        /,
        *inputs: object,
        outputs: str | int | Sequence[str] | None = None,
        name: object = None,
        opset: object = 0,
        **attributes: object,
    ) -> str | tuple[str, ...]:
        """Adds an operator and gives its output's name, or a tuple of names if `outputs` is a count or a list.

        An input is a name, None to skip an optional one, or an array or number, which becomes a constant.
        `name` is for messages and profiles. `opset` says whose meaning applies; by default, the newest's.
        """
        if isinstance(outputs, int):
            outputs = [_new_name(operator) for _ in range(outputs)]
        elif outputs is None:
            outputs = _new_name(operator)
        names = ["" if item is None else item if isinstance(item, str) else self.constant(item) for item in inputs]
        given = tuple((as_text(key), *_attribute(key, value)) for key, value in attributes.items() if value is not None)
        label = as_text(str(name or next(iter([outputs] if isinstance(outputs, str) else outputs), operator)))
        self._add(
            _native.graph_add_node, as_text(operator), label, opset, as_strings(names), as_strings(outputs), given
        )
        return outputs if isinstance(outputs, str) else tuple(outputs)

    def output(self, *names: str) -> None:
        """Declares outputs, in order."""
        for name in as_strings(names):
            self._add(_native.graph_add_output, name)
