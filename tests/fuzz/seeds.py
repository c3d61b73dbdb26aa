"""The inputs that each fuzz target starts from, and words for it to try, all taken from the other tests."""

import io
import re

import numpy as np
import onnx
import tiny_models
from google.protobuf import text_format
from onnx import helper, numpy_helper
from operators import conformance
from operators.cases import CASES, OWN_CASES
from random_graphs.generator import generate

from formats import files, test_denoiser_files, test_tensorflow_operations

EXTREMES = [0, -1, 2**15, 2**31 - 1, -(2**31), 2**32, 2**40, 2**63 - 1, -(2**63)]


def conformance_models():
    """With their integer inputs as constants, since those decide shapes."""
    for case in conformance.cases_in(conformance.DATA / "node"):
        model = onnx.load(case / "model.onnx")
        for number, declared in enumerate(model.graph.input):
            if declared.type.tensor_type.elem_type == onnx.TensorProto.INT64:
                model.graph.initializer.append(onnx.load_tensor(case / "test_data_set_0" / f"input_{number}.pb"))
                model.graph.initializer[-1].name = declared.name
        yield model


def with_listed_integers(model):
    """Raw bytes would hide small integers from the mutations that work on numbers."""
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT64:
            values = numpy_helper.to_array(tensor)
            tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, values.shape, values.flatten()))
    return model


def onnx_models():
    yield from (onnx.load_from_string(case.model()) for case in CASES + OWN_CASES)
    yield from conformance_models()
    yield from (generate(seed, 4)[0] for seed in range(300))
    twice = files.function("Twice", [helper.make_node("Add", ["a", "a"], ["b"])])
    yield files.onnx_model([files.call("Twice", ["x"], ["y"])], functions=[twice])
    sparse = helper.make_sparse_tensor(*map(numpy_helper.from_array, [files.X[:1], np.array([1])], "yi"), [4])
    yield files.onnx_model([], sparse_initializer=[sparse])


def tensorflow_texts():
    for case in test_tensorflow_operations.CASES:
        operation, inputs, attributes, _ = case.values
        names = [f"i{number}" for number in range(len(inputs))]
        first = files.placeholder("i0", inputs[0].dtype.name, inputs[0].shape)
        yield (
            first
            + "".join(map(files.constant, names[1:], inputs[1:]))
            + files.node("y", operation, *names, **attributes)
        )
    yield test_tensorflow_operations.conditional(files.constant("phase", False))
    call = files.node("y", "PartitionedCall", "x", f='func { name: "f" }')
    yield files.placeholder() + call + files.library("f", ["a"], files.node("n", "Neg", "a"), ["n:y:0"])


def as_text(model):
    return text_format.MessageToString(model, as_one_line=True).encode()


def described_models():
    rows, names = np.random.default_rng(0).random((10, 12)), "{0: 'a', 1: \"b's\"}"
    common = {"imgsz": "[16, 16]", "stride": "8", "args": "{'nms': False}"}
    for size in ["16,16", "h,w"]:
        yield tiny_models.detector(rows[:6], common | {"names": names, "task": "detect"}, size=size)
        yield tiny_models.detector(rows[:7], common | {"names": names, "task": "obb"}, size=size)
        yield tiny_models.detector(rows[:8], common | {"task": "pose", "kpt_shape": "[1, 3]"}, size=size)
        yield tiny_models.detector(rows[:, :6], common | {"names": names, "end2end": "True"}, size=size)
        yield tiny_models.detector(rows[:7], common | {"task": "segment"}, np.ones((2, 4, 4), np.float32), size)
    yield tiny_models.MEAN_COLOUR


def npy_files():
    for dtype in ["<f4", ">f8", "?", ">i2", "<f2", "u1"]:
        for array in [np.ones((2, 3), dtype), np.ones((2, 3, 2), dtype, "F"), np.ones((), dtype), np.ones(0, dtype)]:
            np.save(stream := io.BytesIO(), array)
            yield stream.getvalue()


SEEDS = {
    "onnx": lambda: [with_listed_integers(model).SerializeToString() for model in onnx_models()],
    "tensorflow": lambda: map(files.tensorflow_binary, tensorflow_texts()),
    "text": lambda: [*map(str.encode, tensorflow_texts()), *map(as_text, map(with_listed_integers, onnx_models()))],
    "tza": lambda: [
        test_denoiser_files.archive(test_denoiser_files.network(steps)[0])
        for steps in [test_denoiser_files.BASE, test_denoiser_files.LARGE]
    ],
    "metadata": lambda: [*described_models(), *(generate(seed, 3)[0].SerializeToString() for seed in range(200))],
    "npy": npy_files,
    "pfm": lambda: [b"PF\n2 2\n-1.0\n" + bytes(48), b"Pf\r\n3 1\r\n1\r\n" + files.X[:3].tobytes()],
    "allocations": lambda: [seed for name in ["onnx", "tensorflow", "tza", "metadata"] for seed in SEEDS[name]()],
    "caches": lambda: [bytes(size) for size in range(200)],
}


def dictionary():
    """In libFuzzer's form: extreme numbers, and the names of operators, attributes and fields."""
    sources = [
        path for folder in ["formats", "compiler/lower"] for path in (files.SCHEMAS.parent / folder).rglob("*.c")
    ]
    words = {word for path in sources for word in re.findall(r'"(\w+)"', path.read_text())}
    words |= {schema.name for schema in onnx.defs.get_all_schemas()} | {*map(str, EXTREMES), "nan", "inf", "1e38"}
    tokens = [word.encode() for word in sorted(words)]
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in token) + '"\n' for token in tokens)
