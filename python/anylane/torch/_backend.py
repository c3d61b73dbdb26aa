"""From Dynamo's graph to AOTAutograd's, traced once for each set of shapes."""

# ruff: noqa: ANN401 (what a traced graph holds has no static type)
from __future__ import annotations

import functools
import operator
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from torch._functorch.aot_autograd import aot_module, make_boxed_func
from torch.fx import GraphModule, Node
from torch.nn.attention import SDPBackend, sdpa_kernel

from .._arguments import Precision, as_choice
from .._devices import shared_context
from .._native import Error
from ._decompositions import decompositions
from ._program import Program, Target, Trace, Values, example
from ._training import Training

_OPTIONS = {"device": "auto", "precision": None, "threads": None, "freeze": False}
_REMEMBERED_SHAPES = 16


def _module_calling(function: Callable[..., Any], inputs: Sequence[Node], outputs: Sequence[Any]) -> GraphModule:
    """Only the examples of the nodes are used."""
    graph = torch.fx.Graph()
    arguments = [graph.placeholder(node.name) for node in inputs]
    call = graph.call_function(function, tuple(arguments))
    results = [
        None if node is None else graph.call_function(operator.getitem, (call, i)) for i, node in enumerate(outputs)
    ]
    for new, old in zip(arguments + results, [*inputs, *outputs], strict=True):
        if new and isinstance(old, Node):
            new.meta["val"] = example(old)
    graph.output(results)
    return GraphModule({}, graph)


def _partition(
    target: Target, joint: GraphModule, _inputs: object, *, num_fwd_outputs: int, **_: object
) -> tuple[GraphModule, GraphModule]:
    """AOTAutograd would bring saved tensors to the host. It is given passes that save only a handle."""
    training = Training(joint, num_fwd_outputs, target)
    outputs = joint.graph.output_node().args[0]
    handle = torch.fx.Graph().placeholder("handle")
    handle.meta["val"] = (
        example(training.tangents[0]).new_empty((), dtype=torch.int64) if training.tangents else torch.tensor(0)
    )
    return (
        _module_calling(
            lambda *primals: training.forward(*primals), training.primals, [*outputs[:num_fwd_outputs], handle]
        ),
        _module_calling(
            lambda *given: training.backward(*given), [handle, *training.tangents], outputs[num_fwd_outputs:]
        ),
    )


def _compile_inference(target: Target, freezes: bool, module: GraphModule, _inputs: object) -> Any:
    """The graph's inputs need not be Dynamo's, since AOTAutograd merges those that share memory."""
    inputs = module.graph.find_nodes(op="placeholder")
    prepared: tuple[Trace, Program] | None = None

    def prepare(given: Values) -> tuple[Trace, Program]:
        module.graph.eliminate_dead_code()
        trace = Trace(module, {node: value.detach() for node, value in given.items() if freezes and _can_freeze(value)})
        needed = set(trace.needed_for(trace.outputs))
        return trace, Program(trace, [node for node in trace.graph.nodes if node in needed], trace.outputs, target)

    def run(*arguments: object) -> list[Any]:
        nonlocal prepared
        given = dict(zip(inputs, arguments, strict=True))
        # Constants are worked out in the first run, since tensors have no elements before it.
        trace, program = prepared = prepared or prepare(given)
        return program.results(program.within_memory(lambda: program.run(given)), trace.outputs)

    return make_boxed_func(run)


def _unwrap_numbers(module: GraphModule) -> set[int]:
    """Dynamo hands over a float that varies as a tensor. Has the graph take floats, and gives their positions."""
    positions = set()
    for position, node in enumerate(module.graph.find_nodes(op="placeholder")):
        if node.users and all(user.op == "call_method" and user.target == "item" for user in node.users):
            positions.add(position)
            for user in list(node.users):
                user.replace_all_uses_with(node)
                module.graph.erase_node(user)
    module.recompile()
    return positions


def _can_freeze(value: Any) -> bool:
    """A tensor that was made in inference mode does not count its changes."""
    is_weight = isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")
    return is_weight and not value.is_inference()


def _signature(value: Any, freezes: bool) -> object:
    if not isinstance(value, torch.Tensor):
        return value.hex() if isinstance(value, float) else value  # -0.0 equals 0.0, and a NaN nothing
    return value.shape, value.stride(), freezes and _can_freeze(value) and (value.data_ptr(), value._version)


def _target_of(settings: Mapping[str, Any]) -> Target:
    as_choice("precision", settings["precision"], Precision)
    device = shared_context(settings["device"]).device
    gains_from_half = device.kind != "cpu" and device.arithmetic != "fp32"
    precision = None if settings["precision"] == "fp16" and not gains_from_half else settings["precision"]
    return Target(device, precision, settings["threads"] if device.kind == "cpu" else None)


def backend(
    module: GraphModule, _examples: Sequence[object], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """What `torch.compile` calls. The options are `load`'s "device", "precision" and "threads", and "freeze"."""
    settings = _OPTIONS | dict(options or {})
    if len(settings) > len(_OPTIONS):
        raise Error(f"the options are {list(_OPTIONS)}, not {list(settings)[len(_OPTIONS) :]}")
    target, numbers = _target_of(settings), _unwrap_numbers(module)
    traced: OrderedDict[Hashable, Callable[..., Any]] = OrderedDict()

    def run(*given: Any) -> Any:
        arguments = [value.item() if index in numbers else value for index, value in enumerate(given)]
        freezes = settings["freeze"] and not torch.is_grad_enabled()
        key = tuple(_signature(value, freezes) for value in arguments)
        if key in traced:
            traced.move_to_end(key)
            return traced[key](*arguments)
        if len(traced) == _REMEMBERED_SHAPES:
            traced.popitem(last=False)
        function = aot_module(
            module,
            fw_compiler=lambda passed, _: make_boxed_func(passed.forward),
            partition_fn=functools.partial(_partition, target),
            inference_compiler=functools.partial(_compile_inference, target, freezes),
            decompositions=decompositions(),
        )
        with sdpa_kernel(SDPBackend.MATH):
            results = function(*arguments)
        traced[key] = function
        return results

    return run


# Where the package is on the path but not installed, there is no entry point.
if "anylane" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(backend, "anylane")
