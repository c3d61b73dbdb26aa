"""The forward and backward passes of a joint graph, and what stays on the device between them.

Only the results of products and statistics are saved. The backward pass repeats the cheap steps that follow them, which
takes a third of the memory, and lets it arrange its own tensors.
"""

# ruff: noqa: ANN401 (what a traced graph holds has no static type)
from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
import warnings
import weakref
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .._tensor import Tensor
from ._builder import dtype_name
from ._memory import Tenant, bytes_of
from ._operators import aten
from ._program import Program, Resident, Target, Trace, Values, example

_SAVED = {aten.convolution.default, aten.mm.default, aten.bmm.default, aten.addmm.default, aten.var_mean.correction}
# In half, the largest of the outputs' gradients is scaled to a peak. A new YOLO's inner ones are 20 times as large.
_FIRST_PEAK, _PEAK_STEP, _LOWEST_PEAK = 2.0**6, 2.0**3, 2.0**-9
_CALM_PASSES = 500  # without an overflow, after which a lowered peak doubles


def _maker(node: Node) -> Node:
    return node.all_input_nodes[0] if node.target is operator.getitem else node


def _is_float(node: object) -> bool:
    return isinstance(node, Node) and getattr(example(node), "dtype", None) == torch.float32


def _simplify(graph: torch.fx.Graph) -> None:
    """Drops arguments that Anylane's gradients do without, so that nothing is saved for them."""
    for node in graph.find_nodes(op="call_function", target=aten.max_pool2d_with_indices_backward.default):
        if example(node).dim() == 4 and _is_float(node):
            node.update_arg(7, None)
    for node in graph.find_nodes(op="call_function", target=aten.native_batch_norm_backward.default):
        node.args = (*node.args[:3], None, None, *node.args[5:])
    graph.eliminate_dead_code()


def _repeat_normalizations(graph: torch.fx.Graph, backward: set[Node]) -> None:
    """An activation's gradient gets its own copy of the batch normalization before it, which then fuses into it."""
    for node in graph.find_nodes(op="call_function", target=aten._native_batch_norm_legit_no_training.default):
        for result in list(node.users):
            with graph.inserting_before(result.next):
                copy = graph.node_copy(node)
                repeated = graph.node_copy(result, lambda _, copy=copy: copy)
            result.replace_all_uses_with(repeated, backward.__contains__)


def _is_linear(node: Node, scaled: Collection[Node]) -> bool:
    """Whether a factor on those inputs passes through. Autograd's own steps let it, but clipping, say, does not."""
    target: Any = node.target
    if torch.Tag.pointwise not in getattr(target, "tags", ()):
        return True
    name = target.overloadpacket.__name__
    carries = [isinstance(argument, Node) and argument in scaled for argument in node.args]
    if name in ("add", "sub"):
        return all(carries[:2])
    if name in ("mul", "div"):
        return carries[:2] == [True, False] or (name == "mul" and carries[:2] == [False, True])
    return name in ("neg", "where", "clone", "copy") or name.endswith("_backward")


def _can_scale(graph: torch.fx.Graph, tangents: Sequence[Node], first_gradient: int) -> bool:
    gradients = [node for node in graph.output_node().args[0][first_gradient:] if node is not None]
    scaled = set(tangents)
    for node in graph.nodes:
        if not scaled.isdisjoint(node.all_input_nodes):
            if not _is_linear(node, scaled):
                return False
            scaled.add(node)
    return all(map(_is_float, [*tangents, *gradients]))


def _scale_gradients(graph: torch.fx.Graph, tangents: Sequence[Node], first_gradient: int) -> Node:
    """Scales the outputs' gradients up to a peak, and the results back down. Gives the new input that is the peak."""
    scalar = torch.empty(())

    def add(target: Any, *arguments: Any, like: torch.Tensor = scalar) -> Node:
        node = graph.call_function(target, arguments)
        node.meta["val"] = like
        return node

    with graph.inserting_before(graph.find_nodes(op="placeholder")[-1].next):
        peak = graph.placeholder("peak")
        peak.meta["val"] = scalar
        readers = {tangent: set(tangent.users) for tangent in tangents}
        sizes = [add(aten.amax.default, add(aten.abs.default, node, like=example(node))) for node in tangents]
        largest = functools.reduce(functools.partial(add, aten.maximum.default), sizes)
        scale = add(aten.div.Tensor, peak, add(aten.clamp.default, largest, 1e-30))
        for tangent, users in readers.items():
            tangent.replace_all_uses_with(
                add(aten.mul.Tensor, tangent, scale, like=example(tangent)), users.__contains__
            )
    output = graph.output_node()
    with graph.inserting_before(output):
        results = list(output.args[0])
        results[first_gradient:] = [
            None if node is None else add(aten.div.Tensor, node, scale, like=example(node))
            for node in results[first_gradient:]
        ]
    output.args = (results,)
    return peak


def _backward_nodes(trace: Trace, early: set[Node], tangents: Sequence[Node], gradients: list[Any]) -> list[Node]:
    """Those that follow from the tangents, in order, and before each the cheap ones of `early` that it needs."""
    costly = {node for node in early if _maker(node).target in _SAVED or node in trace.on_host}
    costly |= {user for node in costly for user in node.users if user.target is operator.getitem}
    needed, following = set(trace.needed_for(gradients, costly)), dict.fromkeys(tangents)
    for node in trace.graph.nodes:
        if node in needed and any(source in following for source in node.all_input_nodes):
            following[node] = None
    return trace.needed_for([*following, *gradients], costly)


class _Passes(Tenant):
    """Both programs, in one precision."""

    def __init__(self, trace: Trace, output_count: int, tangents: Sequence[Node], target: Target) -> None:
        outputs, gradients = trace.outputs[:output_count], trace.outputs[output_count:]
        early = set(trace.needed_for(outputs))
        backward = _backward_nodes(trace, early, tangents, gradients)
        present = {*backward, *tangents, *trace.constants, None}
        read = dict.fromkeys([source for node in backward for source in node.all_input_nodes] + gradients)
        saved = [node for node in read if node not in present]
        on_host = {
            *gradients,
            *(source for node in trace.on_host.intersection(backward) for source in node.all_input_nodes),
        }

        self.residents = {node: self._resident(node, target) for node in saved if node not in on_host}
        self.kept = [node for node in saved if node in on_host]
        self.spares: list[dict[Node, Tensor]] = []
        early.update(trace.needed_for(saved))
        forward = [node for node in trace.graph.nodes if node in early]
        self.forward = Program(trace, forward, outputs + self.kept, target, stored=self.residents)
        self.backward = Program(trace, backward, gradients, target, loaded=self.residents)

        self.device = target.device
        # The activations that the backward pass repeats take about as much as those that were saved.
        saved_bytes = sum(map(bytes_of, self.residents.values()))
        self.needed_bytes = self.forward.needed_bytes + self.backward.needed_bytes + 2 * saved_bytes

    def run(self, program: Program, given: Values, residents: dict[Node, Tensor] | None = None) -> Values:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "FP16 overflowed")  # which is dealt with here
            return self.within_memory(lambda: program.run(given, residents))

    def vacate(self) -> None:
        self.spares.clear()
        self.forward.vacate()
        self.backward.vacate()

    @staticmethod
    def _resident(node: Node, target: Target) -> Resident:
        is_image = node.target is aten.convolution.default and example(node).dim() == 4
        is_half = is_image and target.precision == "fp16"
        return Resident(example(node), torch.float16 if is_half else example(node).dtype, is_image)

    def take_residents(self) -> dict[Node, Tensor]:
        """The same tensors serve step after step, so the device replays the commands that it has recorded."""
        if self.spares:
            return self.spares.pop()
        return {
            node: Tensor.empty(form.shape, dtype_name(form.dtype), self.device) for node, form in self.residents.items()
        }


class Training:
    """Stands in for a joint graph. Autograd saves only a handle, which leads from a forward pass to its backward."""

    def __init__(self, joint: GraphModule, output_count: int, target: Target) -> None:
        self._joint, self._output_count, self._target = joint, output_count, target
        inputs = joint.graph.find_nodes(op="placeholder")
        self.tangents = [node for node in inputs if node.name.startswith("tangents")]
        self.primals = [node for node in inputs if node not in self.tangents]
        self._peak, self._calm_passes = _FIRST_PEAK, 0
        self._keys = itertools.count()
        self._in_flight: dict[int, tuple[_Passes, Values]] = {}
        self._scaling: list[Node] = []
        self.passes: _Passes | None = None

    @property
    def _is_mixed(self) -> bool:
        """Otherwise only a network's own half tensors can overflow, and there is nothing to fall back to."""
        return self._target.precision == "fp16"

    @functools.cached_property
    def _trace(self) -> Trace:
        graph = self._joint.graph
        _simplify(graph)
        early = set(graph.output_node().args[0][: self._output_count])
        for node in reversed(graph.nodes):
            if node in early:
                early.update(node.all_input_nodes)
        _repeat_normalizations(graph, set(graph.nodes) - early)
        graph.eliminate_dead_code()
        if self._is_mixed and self.tangents:
            if _can_scale(graph, self.tangents, self._output_count):
                self._scaling = [_scale_gradients(graph, self.tangents, self._output_count)]
            else:
                self._leave_half("Only float32 gradients that are linear in the outputs' can be scaled for FP16")
        return Trace(self._joint)

    def forward(self, *primals: object) -> list[Any]:
        """The outputs and then the handle."""
        trace = self._trace
        if self.passes is None:
            self.passes = _Passes(trace, self._output_count, self.tangents + self._scaling, self._target)
        passes = self.passes
        given = dict(zip(self.primals, primals, strict=True))
        residents = passes.within_memory(passes.take_residents)
        values = passes.run(passes.forward, given, residents)
        if self._is_mixed and passes.forward.overflowed:  # so what it saved in half may be infinite
            self._leave_half("FP16 overflowed")
            return self.forward(*primals)
        key = next(self._keys)
        self._in_flight[key] = passes, residents | {node: values[node].clone() for node in passes.kept}
        handle = torch.tensor(key)
        weakref.finalize(handle.untyped_storage(), self._release, key, residents)
        return [*passes.forward.results(values, trace.outputs[: self._output_count]), handle]

    def backward(self, handle: torch.Tensor, *tangents: object) -> list[Any]:
        passes, saved = self._in_flight[int(handle)]
        given = (
            saved
            | dict(zip(self.tangents, tangents, strict=True))
            | dict.fromkeys(self._scaling, torch.tensor(self._peak))
        )
        values = passes.run(passes.backward, given)
        self._calm_passes += 1
        if self._calm_passes % _CALM_PASSES == 0:
            self._peak = min(2 * self._peak, _FIRST_PEAK)
        if self._is_mixed and passes.backward.overflowed:  # and the run was redone in FP32, so no step is lost
            self._peak, self._calm_passes = self._peak / _PEAK_STEP, 0
            passes.backward.vacate()
            if self._peak < _LOWEST_PEAK:
                self._leave_half("FP16 overflowed")
        return passes.backward.results(values, self._trace.outputs[self._output_count :])

    def _release(self, key: int, residents: dict[Node, Tensor]) -> None:
        self._in_flight.pop(key)[0].spares.append(residents)

    def _leave_half(self, cause: str) -> None:
        warnings.warn(f"{cause}, so the network now trains in FP32", RuntimeWarning, stacklevel=1)
        self._target, self.passes = dataclasses.replace(self._target, precision=None), None
