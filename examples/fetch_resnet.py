"""Fetches one of timm's trained ResNets from Hugging Face and writes it as an ONNX file that carries its labels."""

import argparse
import itertools
import json
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

LABELS_REPOSITORY = "microsoft/resnet-50"  # timm's repositories leave ImageNet's class names out.


class ResNet:
    """Builds the graph that a state dictionary describes: its keys give the depth, its shapes the kind of block."""

    def __init__(self, weights: dict[str, Any]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:  # noqa: ANN401
        output = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output

    def kernel_size(self, convolution: str) -> int:
        return int(self.weights[f"{convolution}.weight"].shape[-1])

    def convolve(self, x: str, convolution: str, norm: str, stride: int) -> str:
        pads = [self.kernel_size(convolution) // 2] * 4
        x = self.add("Conv", x, f"{convolution}.weight", pads=pads, strides=[stride] * 2)
        statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return self.add("BatchNormalization", x, *statistics)

    def block(self, x: str, name: str, stride: int) -> str:
        shortcut = x
        if f"{name}.downsample.0.weight" in self.weights:
            shortcut = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        layers = [layer for layer in (1, 2, 3) if f"{name}.conv{layer}.weight" in self.weights]
        strided = next(layer for layer in layers if self.kernel_size(f"{name}.conv{layer}") == 3)
        for layer in layers:
            x = self.convolve(x, f"{name}.conv{layer}", f"{name}.bn{layer}", stride if layer == strided else 1)
            x = self.add("Relu", self.add("Add", x, shortcut) if layer == layers[-1] else x)
        return x

    def build(self) -> onnx.ModelProto:
        x = self.add("Relu", self.convolve("images", "conv1", "bn1", 2))
        x = self.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in (1, 2, 3, 4):
            for index in itertools.count():
                if f"layer{stage}.{index}.conv1.weight" not in self.weights:
                    break
                x = self.block(x, f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
        self.add("Gemm", self.add("Flatten", self.add("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
        self.nodes[-1].output[0] = "logits"

        used = {name for node in self.nodes for name in node.input}
        graph = helper.make_graph(
            self.nodes,
            "resnet",
            [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])],
            [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", len(self.weights["fc.bias"])])],
            [numpy_helper.from_array(array, name) for name, array in self.weights.items() if name in used],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def fetch_resnet(repository: str) -> onnx.ModelProto:
    model = ResNet(load_file(hf_hub_download(repository, "model.safetensors"))).build()
    labels = json.loads(Path(hf_hub_download(LABELS_REPOSITORY, "config.json")).read_bytes())["id2label"]
    helper.set_model_props(model, {"names": repr({int(index): text.split(",")[0] for index, text in labels.items()})})
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="such as timm/resnet18.a1_in1k or timm/resnet50.a1_in1k")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(fetch_resnet(arguments.repository), arguments.output)
