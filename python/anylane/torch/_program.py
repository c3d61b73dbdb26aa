"""Running nodes of a traced graph: in as few Anylane models as can be, and in PyTorch what Anylane lacks."""

# ruff: noqa: ANN401 (what a traced graph holds has no static type)
from __future__ import annotations

import operator
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from .. import _native
from .._arguments import Precision
from .._devices import Device
from .._graph import Graph
from .._model import Model
from .._session import SessionInfo
from .._tensor import Tensor
from ._builder import DTYPES, MAX_RANK, Builder, Value, dtype_name, require
from ._memory import Tenant, bytes_of
from ._operators import TRANSLATIONS

Values = dict[Node, Any]
_CHANNEL_BLOCK = 16


class FallbackWarning(UserWarning):
    """Some operators of a network run in PyTorch."""


@dataclass(frozen=True)
class Target:
    device: Device
    precision: Precision | None
    threads: int | None


def example(node: Node) -> Any:
    """A tensor without elements, or several, like the node's result."""
    return node.meta.get("val")


def _call(node: Node, values: Mapping[Node, Any], *first: object, function: Any = None) -> Any:
    arguments, options = map_arg((node.args, node.kwargs), values.__getitem__)
    return (function or node.target)(*first, *arguments, **options)


def _translate(graph: Graph, node: Node, values: Mapping[Node, Any]) -> Any:
    names = _call(node, values, Builder(graph, node), function=TRANSLATIONS[node.target])
    if isinstance(names, str):
        return Value(names, example(node))
    require(all(names[user.args[1]] for user in node.users))
    return names


def _is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or (
        node.target is operator.getitem and _is_view(node.all_input_nodes[0])
    )


def _is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _fits(tensor: object) -> bool:
    return isinstance(tensor, torch.Tensor) and tensor.dtype in DTYPES and tensor.is_cpu and tensor.dim() <= MAX_RANK


def _reads_memory(node: Node) -> bool:
    return "as_strided" in str(node.target)


class Trace:
    """A graph of ATen operators, with its constants worked out, and the nodes that are left to PyTorch."""

    def __init__(self, module: GraphModule, frozen: Values | None = None) -> None:
        self.graph = module.graph
        self.outputs: list[Any] = list(self.graph.output_node().args[0])
        self.constants: Values = dict(frozen or {})
        self.on_host: set[Node] = set()
        for node in self.graph.nodes:
            if node.op == "get_attr":
                self.constants[node] = operator.attrgetter(node.target)(module)
            elif node.op == "call_function":
                self._place(node)
        if lacking := sorted({str(node.target) for node in self.on_host if node.target is not operator.getitem}):
            warnings.warn(
                f"Anylane lacks {', '.join(lacking)} as used here, so PyTorch runs that part",
                FallbackWarning,
                stacklevel=1,
            )
        # An output that is a view must share its base's memory, and so must a view whose memory is looked into.
        for node in self.outputs + [node.args[0] for node in self.on_host if _reads_memory(node)]:
            while isinstance(node, Node) and _is_view(node) and node not in self.constants:
                self.on_host |= {node, *(user for user in node.users if user.target is operator.getitem)}
                node = node.all_input_nodes[0]

    def _place(self, node: Node) -> None:
        if node.target is torch.ops.aten.full.default and not any(map(_reads_memory, node.users)):
            self.constants[node] = torch.full((), node.args[1], dtype=example(node).dtype).expand(node.args[0])
        elif not _is_random(node) and all(source in self.constants for source in node.all_input_nodes):
            self.constants[node] = _call(node, self.constants)
        elif node.args[0] in self.on_host if node.target is operator.getitem else not self._can_translate(node):
            self.on_host.add(node)

    def _can_translate(self, node: Node) -> bool:
        results = example(node) if isinstance(example(node), list | tuple) else [example(node)]
        tensors = [*(result for result in results if result is not None), *map(example, node.all_input_nodes)]
        if node.target not in TRANSLATIONS or not all(map(_fits, tensors)):
            return False
        values = {
            source: Value("trial", example(source), self.constants.get(source)) for source in node.all_input_nodes
        }
        try:
            _translate(Graph(), node, values)
        except NotImplementedError:
            return False
        return True

    def needed_for(self, wanted: Iterable[object], given: Collection[Node] = ()) -> list[Node]:
        """The nodes to compute, each just before the first of `wanted` that needs it."""
        order: dict[Node, None] = {}
        pending = [(node, False) for node in reversed(list(wanted)) if isinstance(node, Node)]
        while pending:
            node, is_ready = pending.pop()
            if is_ready:
                order[node] = None
            elif node.op == "call_function" and not (node in order or node in given or node in self.constants):
                pending += [(node, True), *((source, False) for source in reversed(node.all_input_nodes))]
        return list(order)


@dataclass(frozen=True)
class Resident:
    """How a tensor stays on the device between programs: images as the blocks of channels that kernels work on."""

    like: torch.Tensor
    dtype: torch.dtype
    is_image: bool

    @property
    def shape(self) -> tuple[int, ...]:
        if not self.is_image:
            return tuple(self.like.shape)
        count, channels, height, width = self.like.shape
        block = channels if channels % _CHANNEL_BLOCK else _CHANNEL_BLOCK
        return count, channels // block, height, width, block

    def pack(self, build: Builder, name: str) -> str:
        if self.is_image:
            blocks = build.reshape(name, [self.shape[axis] for axis in (0, 1, 4, 2, 3)])
            name = build("Transpose", blocks, perm=[0, 1, 3, 4, 2])
        return build("Cast", name, to=DTYPES[self.dtype])

    def unpack(self, build: Builder, name: str) -> str:
        name = build("Cast", name, to=DTYPES[self.like.dtype])
        return build.reshape(build("Transpose", name, perm=[0, 1, 4, 2, 3]), self.like.shape) if self.is_image else name


class Piece:
    """Nodes that run as one model. It reads the residents `loaded`, and writes `stored` beside its results."""

    def __init__(
        self,
        trace: Trace,
        nodes: Sequence[Node],
        results: Sequence[Node],
        loaded: Mapping[Node, Resident],
        stored: Mapping[Node, Resident],
        target: Target,
    ) -> None:
        self.graph, self.target = Graph(), target
        self.sources: list[Node] = []
        self.results, self.stored = results, stored
        values: Values = {}

        def value_of(node: Node) -> Any:
            if node not in values:
                values[node] = self._enter(node, trace.constants.get(node), loaded.get(node))
            return values[node]

        for node in nodes:
            values[node] = _translate(self.graph, node, {source: value_of(source) for source in node.all_input_nodes})
        for node in results:
            self.graph.output(self.graph.node("Identity", values[node], outputs=node.name))
        for node, resident in stored.items():
            packed = resident.pack(Builder(self.graph, node), value_of(node))
            self.graph.output(self.graph.node("Identity", packed, outputs=f"saved {node.name}"))
        self.vacate()

    def _enter(self, node: Node, constant: torch.Tensor | None, resident: Resident | None) -> Value:
        build = Builder(self.graph, node)
        if constant is not None:
            return build.constant(constant)
        self.sources.append(node)
        form = resident or example(node)
        name = self.graph.input(node.name, form.shape, dtype_name(form.dtype))
        return Value(resident.unpack(build, name) if resident else name, example(node))

    def vacate(self) -> None:
        """Frees the working memory, and forgets any overflow."""
        self.model = Model(self.graph, self.target.device, self.target.precision, self.target.threads)

    def run(self, values: Values, residents: Mapping[Node, Tensor]) -> None:
        given = {node.name: values[node] for node in self.sources}
        inputs = {
            name: value.numpy(force=True) if isinstance(value, torch.Tensor) else value for name, value in given.items()
        }
        results = self.model.run(inputs, into={f"saved {node.name}": residents[node] for node in self.stored})
        for node in self.results:
            like, result = example(node), torch.from_numpy(results[node.name])
            if not like.is_contiguous() and 0 not in like.stride():  # as the graph that follows was traced
                result = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype).copy_(result)
            values[node] = result


class Program(Tenant):
    """Computes `nodes`, which are in order, and leaves those of `wanted` on the host."""

    def __init__(
        self,
        trace: Trace,
        nodes: Sequence[Node],
        wanted: Iterable[object],
        target: Target,
        loaded: Mapping[Node, Resident] | None = None,
        stored: Mapping[Node, Resident] | None = None,
    ) -> None:
        self._constants = trace.constants
        stored = stored or {}
        # PyTorch takes the even turns and Anylane the odd ones.
        turns: dict[Node, int] = {}
        last_draw = 0  # Random numbers are drawn in eager PyTorch's order, so that a seed gives the same ones.
        for node in nodes:
            turn = max((turns.get(source, 0) for source in node.all_input_nodes), default=0)
            turns[node] = turn + (turn % 2 == (node in trace.on_host))
            if _is_random(node):
                turns[node] = last_draw = max(turns[node], last_draw)
        leaving = {node for node in wanted if isinstance(node, Node)}
        leaving |= {source for node in nodes for source in node.all_input_nodes if turns.get(source) != turns[node]}
        self._steps: list[Node | Piece] = []
        for turn in range(max(turns.values(), default=0) + 2):
            members = [node for node in nodes if turns[node] == turn]
            own = {node: resident for node, resident in stored.items() if turns.get(node, 0) | 1 == turn}
            if turn % 2 == 0:
                self._steps += members
            elif members or own:
                results = [node for node in members if node in leaving]
                self._steps.append(Piece(trace, members, results, loaded or {}, own, target))
        self.pieces = [step for step in self._steps if isinstance(step, Piece)]
        self.device = target.device
        # Few tensors are alive at once.
        ports = [
            example(node)
            for piece in self.pieces
            for node in (*piece.sources, *piece.results)
            if node not in (loaded or {})
        ]
        self.needed_bytes = sum(map(bytes_of, ports)) + 3 * max((bytes_of(example(node)) for node in nodes), default=0)

    @property
    def overflowed(self) -> bool:
        sessions = (session for piece in self.pieces for session in piece.model._idle_sessions)
        return any(SessionInfo(*_native.session_describe(session)).overflowed for session in sessions)

    def vacate(self) -> None:
        for piece in self.pieces:
            piece.vacate()

    def run(self, given: Values, residents: Mapping[Node, Tensor] | None = None) -> Values:
        values = self._constants | given
        for step in self._steps:
            if isinstance(step, Piece):
                step.run(values, residents or {})
            else:
                values[step] = _call(step, values)
        return values

    def results(self, values: Values, outputs: Sequence[Any]) -> list[Any]:
        """The caller may change them, so constants are copied."""
        return list(map_arg(outputs, lambda node: values[node].clone() if node in self._constants else values[node]))
