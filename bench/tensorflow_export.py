"""Builds TF-Slim's classifiers with seeded weights, and writes them as frozen graphs or through tf2onnx."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

os.environ.update(TF_USE_LEGACY_KERAS="1", TF_CPP_MIN_LOG_LEVEL="3")  # TensorFlow reads these when it is imported.

import numpy as np
import tensorflow.compat.v1 as tf
import tf2onnx
import tf_slim as slim
from tf_keras.src.legacy_tf_layers import normalization
from tf_slim.nets import inception, resnet_v1, resnet_v2, vgg

from bench.compare import Array, Outputs
from bench.seeded import ACTIVATION_MEAN, CALIBRATION_SEED, noise, sample
from bench.suite import Network

sys.modules["tf_keras.legacy_tf_layers.normalization"] = normalization  # where TensorFlow 2.19 looks for it
tf.logging.set_verbosity(tf.logging.ERROR)

Tensor: TypeAlias = Any
CLASSES = 1000
MOBILENET_V1 = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
MOBILENET_V2 = [
    (16, 1, 1),
    (24, 2, 2),
    (32, 3, 2),
    (64, 4, 2),
    (96, 3, 1),
    (160, 3, 2),
    (320, 1, 1),
]  # width, n, stride


def mobilenet_v1(x: Tensor, channel_axis: int) -> Tensor:
    for channels, stride in MOBILENET_V1:
        x = slim.conv2d(slim.separable_conv2d(x, None, 3, stride=stride), channels, 1)
    return x


def mobilenet_v2(x: Tensor, channel_axis: int) -> Tensor:
    for channels, repeats, first_stride in MOBILENET_V2:
        for repeat in range(repeats):
            y = x if channels == 16 else slim.conv2d(x, 6 * x.shape[channel_axis], 1)
            y = slim.separable_conv2d(y, None, 3, stride=1 if repeat else first_stride)
            y = slim.conv2d(y, channels, 1, activation_fn=None)
            x = x + y if repeat else y
    return slim.conv2d(x, 1280, 1)


def mobilenet(body: Callable[[Tensor, int], Tensor], x: Tensor, training: bool, data_format: str) -> Tensor:
    options = {"normalizer_fn": slim.batch_norm, "activation_fn": tf.nn.relu6, "data_format": data_format}
    with (
        tf.variable_scope("mobilenet"),
        slim.arg_scope([slim.conv2d, slim.separable_conv2d], **options),
        slim.arg_scope([slim.batch_norm], is_training=training, scale=True, data_format=data_format),
    ):
        x = body(slim.conv2d(x, 32, 3, stride=2), data_format.index("C"))
        pooled = tf.reduce_mean(x, [data_format.index("H"), data_format.index("W")])
        return slim.fully_connected(pooled, CLASSES, activation_fn=None)


MOBILENETS = {"mobilenet_v1": mobilenet_v1, "mobilenet_v2": mobilenet_v2}
SLIM_FAMILIES = {  # The package that holds a family, and its layers' defaults.
    "vgg": (vgg, vgg.vgg_arg_scope),
    "resnet_v1": (resnet_v1, resnet_v1.resnet_arg_scope),
    "resnet_v2": (resnet_v2, resnet_v2.resnet_arg_scope),
    "inception": (inception, inception.inception_v3_arg_scope),
}


def classify(name: str, x: Tensor, training: bool = False, data_format: str = "NHWC") -> Tensor:
    """Each call in one graph shares the same weights. Only the MobileNets can be laid out as NCHW."""
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE, use_resource=False):
        if name in MOBILENETS:
            return mobilenet(MOBILENETS[name], x, training, data_format)
        package, defaults = SLIM_FAMILIES[name.rpartition("_")[0]]
        with slim.arg_scope(defaults()):
            return getattr(package, name)(x, CLASSES, is_training=training)[0]


def seeded_value(name: str, shape: tuple[int, ...], seed: int) -> Array:
    if len(shape) > 1:
        fan_in = np.prod(shape[:2] if "depthwise" in name else shape[:-1])
        return noise(shape, seed) * np.float32((2 / fan_in) ** 0.5)
    return noise(shape, seed) * 0.1 + {"gamma": 1, "beta": ACTIVATION_MEAN, "moving_variance": 1}.get(name, 0)


def calibrate(session: tf.Session, name: str, network: Network) -> None:
    """A training pass gives every batch norm its statistics."""
    batch = sample((8, *network.shape[1:]), CALIBRATION_SEED).transpose(0, 2, 3, 1)
    classify(name, tf.constant(batch), training=True)
    variables = {variable.op.name: variable for variable in tf.global_variables()}
    values = {
        variable: seeded_value(path.rpartition("/")[2], tuple(variable.shape), seed)
        for seed, (path, variable) in enumerate(variables.items())
    }
    assign(session, values)
    norms = [
        op for op in session.graph.get_operations() if op.type == "FusedBatchNormV3" and op.get_attr("is_training")
    ]
    statistics = {}
    for norm in norms:
        scope = norm.inputs[2].op.name.rpartition("/beta")[0]
        statistics[variables[f"{scope}/moving_mean"]], statistics[variables[f"{scope}/moving_variance"]] = (
            tf.nn.moments(norm.inputs[0], [0, 1, 2])
        )
    assign(session, session.run(statistics))


def assign(session: tf.Session, values: dict[Tensor, Array]) -> None:
    feeds = {variable.initializer.inputs[1]: value for variable, value in values.items()}
    session.run([variable.initializer for variable in values], feeds)


def export(network: Network, path: Path, inputs: list[Array]) -> list[Outputs]:
    """Writes the model to `path` and returns TensorFlow's results for each of `inputs`."""
    name, nchw = network.architecture.partition("/")[2], network.exporter.endswith("nchw")
    inputs = [array.transpose(0, 2, 3, 1) if nchw else array for array in inputs]
    with tf.Graph().as_default() as graph, tf.Session() as session:
        native_nchw = network.exporter == "frozen-nchw"
        source = tf.placeholder(tf.float32, network.shape if native_nchw else inputs[0].shape, "input")
        tf.identity(classify(name, source, data_format="NCHW" if native_nchw else "NHWC"), "output")
        calibrate(session, name, network)
        twin = tf.placeholder(tf.float32, inputs[0].shape)  # TensorFlow's CPU kernels want NHWC.
        logits = classify(name, twin)
        results: list[Outputs] = [[session.run(logits, {twin: array})] for array in inputs]
        frozen = tf.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["output"])
    if network.exporter.startswith("tf2onnx"):
        names = {"input_names": ["input:0"], "output_names": ["output:0"], "inputs_as_nchw": ["input:0"] * nchw}
        frozen = tf2onnx.convert.from_graph_def(frozen, opset=15, **names)[0]
    path.write_bytes(frozen.SerializeToString())
    return results
