"""ONNX's standard backend interface. This module needs the `onnx` package.

A device is "CPU", "GPU", or any name that `anylane.load` takes. Other keyword arguments go to `anylane.load` too.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ._model import Model, load
from ._native import Error

__all__ = ["Backend", "PreparedModel", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_LOAD_OPTIONS = ("precision", "threads", "outputs")


class PreparedModel(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs = base.namedtupledict("Outputs", [info.name for info in model.outputs])

    def run(self, inputs: object, **_: object) -> tuple[Any, ...]:
        """Takes arrays in the model's order or by name. Gives a tuple that can be indexed by name too."""
        if isinstance(inputs, list | tuple):
            names = [info.name for info in self.model.inputs]
            if len(inputs) != len(names):
                raise Error(f"the model has {len(names)} inputs, and {len(inputs)} were given")
            inputs = dict(zip(names, inputs, strict=True))
        results = self.model.run(inputs)
        return tuple.__new__(self._outputs, (results[info.name] for info in self.model.outputs))


def _model_of(node: onnx.NodeProto, arrays: Mapping[str, Any], opset: int) -> onnx.ModelProto:
    inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in arrays.items()
    ]
    outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = onnx.helper.make_graph([node], node.op_type, inputs, outputs)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)])


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:  # noqa: ANN401
        name = device.lower() if device in ("CPU", "GPU") else device
        chosen = {key: options[key] for key in _LOAD_OPTIONS if key in options}
        return PreparedModel(load(model.SerializeToString(), name, **chosen))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:  # noqa: ANN401
        try:
            cls.prepare(model, device, **options)
        except Error:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[object],
        device: str = "CPU",
        outputs_info: object = None,
        **options: Any,  # noqa: ANN401
    ) -> tuple[Any, ...]:
        """Takes an array for each input that the node does not skip. `opset_version` is by default the newest."""
        arrays = {name: np.asarray(array) for name, array in zip(filter(None, node.input), inputs, strict=True)}
        model = _model_of(node, arrays, options.get("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(model, device, **options).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        node = onnx.helper.make_node("Identity", ["x"], ["y"])
        return cls.is_compatible(_model_of(node, {"x": np.zeros(1, np.float32)}, 21), device)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
