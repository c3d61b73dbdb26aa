"""Small models and pictures for the tests of the command, the Python package and the picture jobs."""

import numpy as np
import onnx
import onnxruntime
import skimage.data


def model(text, metadata=None, **constants):
    """The bytes of a model, from a graph in ONNX's text form such as "(float[2] x) => (y) { y = Neg(x) }"."""
    parsed = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19, "other": 1]> tiny {text}')
    parsed.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    onnx.helper.set_model_props(parsed, metadata or {})
    return parsed.SerializeToString()


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def filters(outputs, inputs, size=3):
    return random(outputs, inputs, size, size) / np.float32(np.sqrt(inputs) * size)


def reference(content, *arrays):
    """ONNX Runtime's first output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options)
    return session.run(None, {info.name: array for info, array in zip(session.get_inputs(), arrays, strict=True)})[0]


def resize(pixels, height, width, mode):
    """[height, width, channels], without antialiasing, as OpenCV does it."""
    text = f'(float[1,c,h,w] x) => (float[1,c,a,b] y) {{ y = Resize<mode = "{mode}">(x, , , sizes) }}'
    content = model(text, sizes=np.array([1, pixels.shape[2], height, width]))
    return on_picture(content, pixels)


def on_picture(content, pixels):
    """The reference result of a channels-first model, from and to [height, width, channels]."""
    return reference(content, pixels.astype(np.float32).transpose(2, 0, 1)[None])[0].transpose(1, 2, 0)


def photograph(height, width):
    return np.ascontiguousarray(skimage.data.chelsea()[60 : 60 + height, 100 : 100 + width])


CONVOLUTION = model(
    "(float[n,3,h,w] x) => (float[n,4,h,w] y) { [convolve] c = Conv<pads = [1,1,1,1]>(x, weights)\n y = Relu(c) }",
    {"author": "nobody"},
    weights=filters(4, 3),
)
UNCHANGED_PICTURE = model("(float[1,3,h,w] x) => (float[1,3,h,w] y) { y = Identity(x) }")
MEAN_COLOUR = model(
    "(float[1,3,8,8] x) => (float[1,3,1,1] y) { y = GlobalAveragePool(x) }",
    {"names": "{0: 'red', 1: \"it's green\", 2: 'bl\\'ue: синий'}"},
)


def detector(rows, metadata=None, prototypes=None, size="64,64"):
    """A YOLO whose outputs are the given arrays, whatever the picture."""
    arrays = {"rows": np.asarray(rows, np.float32)[None]}
    if prototypes is not None:
        arrays["prototypes"] = prototypes[None]
    outputs = ", ".join(f"float{list(array.shape)} {name}_out" for name, array in arrays.items())
    sums = "\n".join(f"{name}_out = Add({name}, nothing)" for name in arrays)
    body = f"least = ReduceMin<keepdims = 0>(x)\n nothing = Sub(least, least)\n {sums}"
    return model(f"(float[1,3,{size}] x) => ({outputs}) {{ {body} }}", metadata, **arrays)
