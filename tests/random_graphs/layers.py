"""Random layers. Each takes the builder and a value, and gives a new value, or None if it does not apply.

All of them are continuous in what was computed before them, so a rounding never flips a result.
"""

import math

import numpy as np
from random_graphs.builder import ELEMENT_LIMIT, Value

LAYERS = {}


def layer(weight, ranks=range(7)):
    def register(function):
        LAYERS[function] = (weight, ranks)
        return function

    return register


@layer(8)
def activate(b, x):
    match b.random.choice(["plain"] * 5 + ["silu", "silu", "clip", "prelu", "gelu", "where", "positive", "power"]):
        case "silu":
            return b.add("Mul", [x, b.add("Sigmoid", [x])])
        case "clip":
            return b.add("Clip", [x, b.constant(b.random.choice([0, -0.5])), b.constant(1.5)])
        case "prelu":
            return b.add("PRelu", [x, b.weights(broadcast_shape(b, x), 0.3)])
        case "gelu":
            bell = b.add("Add", [b.add("Erf", [b.add("Div", [x, b.constant(2**0.5)])]), b.constant(1)])
            return b.add("Mul", [b.add("Mul", [x, bell]), b.constant(0.5)])
        case "where":
            return b.add("Where", [b.raw("Greater", [x, b.constant(0)])[0], x, b.add("Tanh", [x])])
        case "positive":
            return b.add(b.random.choice(["Sqrt", "Log", "Reciprocal"]), [positive(b, x)])
        case "power":
            return b.add("Pow", [b.add("Tanh", [x]), b.constant(b.random.choice([2, 3]))])
    plain = ["Relu"] * 4 + ["LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "Elu", "Softplus", "Neg", "Abs"]
    return b.add(b.random.choice([*plain, "Mish", "Gelu", "Identity"]), [x])


def positive(b, x):
    return b.add("Add", [b.add("Abs", [x]), b.constant(0.7)])


def broadcast_shape(b, x):
    if x.rank >= 3 and b.chance(50):
        return (x.shape[1],) + (1,) * (x.rank - 2)
    return tuple(size if b.chance(50) else 1 for size in x.shape)[b.random.randint(0, x.rank) :]


def broadcasts_to(shape, target):
    return len(shape) <= len(target) and all(a in (1, b) for a, b in zip(shape[::-1], target[::-1], strict=False))


@layer(10)
def combine(b, x):
    other = b.earlier(lambda value: value != x and value.shape == x.shape) if b.chance(60) else None
    if not other and b.chance(40):
        other = b.earlier(lambda value: broadcasts_to(value.shape, x.shape) or broadcasts_to(x.shape, value.shape))
    if not other:
        other = b.input(broadcast_shape(b, x)) if b.chance(20) else b.weights(broadcast_shape(b, x))
    operator = b.random.choice(["Add", "Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Div", "Sum", "Mean"])
    if operator == "Div":
        return b.add("Div", [x, positive(b, other)])
    if operator == "Mul" and other in b.values:
        other = b.add("Tanh", [other])
    inputs = [x, other]
    if operator in ("Sum", "Mean"):
        inputs += [b.earlier(lambda value: value.shape == x.shape) or x for _ in range(b.random.randint(0, 5))]
    b.random.shuffle(inputs)
    return b.add(operator, inputs)


def window(b, x, size=None, stride=None):
    """Attributes, and the output's spatial shape."""
    count, usual = x.rank - 2, size is not None or b.chance(80)
    sizes = [size or b.random.choice([1, 1, 3, 3, 3, 5])] * count if usual else b.random.choices([1, 2, 3, 4], k=count)
    strides = [stride or b.random.choice([1, 1, 1, 2])] * count if usual else b.random.choices([1, 2, 3], k=count)
    dilations = [1 if usual else b.random.randint(1, 2) for _ in sizes]
    pads = [k // 2 if usual else b.random.randint(0, k - 1) for k in sizes * 2]
    spans = [x.shape[2 + i] + pads[i] + pads[count + i] - (sizes[i] - 1) * dilations[i] - 1 for i in range(count)]
    if min(spans) < 0:
        return window(b, x, 1, 1)
    attributes = {"kernel_shape": sizes, "strides": strides, "dilations": dilations, "pads": pads}
    return attributes, tuple(span // step + 1 for span, step in zip(spans, strides, strict=True))


@layer(16, ranks=(3, 4, 5))
def convolve(b, x, outputs=None, size=None, stride=None, groups=None):
    channels = x.shape[1]
    if groups is None:
        divisors = [n for n in (2, 3, 4, channels, channels) if channels % n == 0]
        groups = b.random.choice(divisors) if outputs is None and b.chance(22) else 1
    if outputs is None:
        outputs = (
            groups * b.random.choice([1, 1, 1, 2]) if groups == channels > 1 else -(-b.channels() // groups) * groups
        )
    attributes, spatial = window(b, x, size, stride)
    shape = (outputs, channels // groups, *attributes["kernel_shape"])
    deviation = 1.2 / math.sqrt(math.prod(shape[1:]))
    weights = b.raw("Mul", [b.input(shape), b.constant(deviation)])[0] if b.chance(4) else b.weights(shape, deviation)
    bias = [b.weights([outputs], 0.4)] if b.chance(70) else []
    y = b.add("Conv", [x, weights, *bias], (x.shape[0], outputs, *spatial), group=groups, **attributes)
    y = batch_normalize(b, y) if b.chance(15) else y
    return activate(b, y) if b.chance(50) else y


@layer(1.5, ranks=(3, 4))
def convolve_transposed(b, x):
    size, stride, pad, extra = b.random.choice([(2, 2, 0, 0), (4, 2, 1, 0), (3, 2, 1, 1), (3, 1, 1, 0), (2, 3, 0, 1)])
    count, outputs = x.rank - 2, b.channels()
    weights = b.weights((x.shape[1], outputs) + (size,) * count, 1 / math.sqrt(x.shape[1] * size))
    shape = (x.shape[0], outputs, *((n - 1) * stride + size - 2 * pad + extra for n in x.shape[2:]))
    attributes = {"strides": [stride] * count, "pads": [pad] * 2 * count, "output_padding": [extra] * count}
    return b.add("ConvTranspose", [x, weights, b.weights([outputs], 0.4)], shape, **attributes)


@layer(2, ranks=range(2, 6))
def batch_normalize(b, x):
    count = [x.shape[1]]
    statistics = [b.weights(count, 0.3), b.constant(b.numbers.uniform(0.5, 2, count))]
    return b.add("BatchNormalization", [x, b.weights(count, 0.3, 1), b.weights(count, 0.3), *statistics], x.shape)


@layer(4, ranks=(3, 4))
def pool(b, x):
    if b.chance(25):
        return b.add(b.random.choice(["GlobalAveragePool", "GlobalMaxPool"]), [x], x.shape[:2] + (1,) * (x.rank - 2))
    attributes, spatial = window(b, x, b.random.choice([1, 3, 3, 5]))
    if min(x.shape[2:]) >= 2 and b.chance(50):
        attributes = {"kernel_shape": [2] * (x.rank - 2), "strides": [2] * (x.rank - 2)}
        spatial = tuple(n // 2 for n in x.shape[2:])
    if b.chance(60):
        return b.add("MaxPool", [x], x.shape[:2] + spatial, **attributes)
    return b.add("AveragePool", [x], x.shape[:2] + spatial, count_include_pad=b.random.randint(0, 1), **attributes)


def upsample(b, x):
    if b.chance(15):
        batch, channels, height, width = x.shape
        wide = (batch, channels, height, 2, width, 2)
        y = b.add("Expand", [view(b, x, (batch, channels, height, 1, width, 1)), b.integers(wide)], wide)
        return view(b, y, (batch, channels, 2 * height, 2 * width))
    attributes = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    shape = (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3])
    return b.add(
        "Resize", [x, "", b.constant([1, 1, 2, 2])], shape, **(attributes if b.chance(80) else {"mode": "linear"})
    )


@layer(1, ranks=[4])
def resize(b, x):
    shape = (*x.shape[:2], b.random.randint(2, 14), b.random.randint(2, 14))
    if shape[2] == x.shape[2] or shape[3] == x.shape[3]:
        return upsample(b, x)
    return b.add("Resize", [x, "", "", b.integers(shape)], shape, mode=b.random.choice(["linear", "cubic"]))


def some_axis(b, x):
    return 1 if x.rank >= 2 and b.chance(55) else b.random.randrange(x.rank)


def join(b, parts, axis):
    return b.add("Concat", parts, parts[0].resized(axis, sum(part.shape[axis] for part in parts)), axis=axis)


def cut(b, x, axis, sizes):
    names = b.raw("Split", [x, b.integers(sizes)], len(sizes), axis=axis)
    b.values += [Value(name, x.resized(axis, size)) for name, size in zip(names, sizes, strict=True)]
    return b.values[-len(sizes) :]


def view(b, x, shape):
    return b.add("Reshape", [x, b.integers(shape)], shape)


def permute(b, x, order):
    return b.add("Transpose", [x], [x.shape[axis] for axis in order], perm=order)


@layer(7, ranks=range(1, 7))
def concatenate(b, x):
    axis, parts = some_axis(b, x), [x]
    for _ in range(b.random.randint(1, 3)):
        if b.chance(15):
            parts.append(b.random.choice([b.weights, b.input])(x.resized(axis, b.random.choice([1, 3, 16]))))
        else:
            parts.append(b.earlier(lambda v: v.rank == x.rank and v.resized(axis, 0) == x.resized(axis, 0)))
    b.random.shuffle(parts)
    return join(b, parts, axis)


def boundary(b, size):
    return 16 * b.random.randint(1, (size - 1) // 16) if size > 16 and b.chance(75) else b.random.randint(1, size - 1)


@layer(4, ranks=range(1, 7))
def split(b, x):
    axis = some_axis(b, x)
    if x.shape[axis] < 2:
        return None
    ends = sorted({0, x.shape[axis], *(boundary(b, x.shape[axis]) for _ in range(b.random.randint(1, 2)))})
    return b.random.choice(cut(b, x, axis, np.diff(ends).tolist()))


@layer(4, ranks=range(1, 7))
def take_slice(b, x):
    axis, step = some_axis(b, x), b.random.choice([1, 1, 1, 2, -1, -2])
    size = x.shape[axis]
    if size < 2:
        return None
    start, end = b.random.choice([(0, boundary(b, size)), (boundary(b, size), size), (0, size)])
    start, end = (start, end) if step > 0 else (end - 1, start - 1 - size)
    shape = x.resized(axis, len(range(size)[start:end:step]))
    return b.add("Slice", [x, *(b.integers([number]) for number in (start, end, axis, step))], shape)


@layer(5, ranks=range(2, 7))
def transpose(b, x):
    usual = x.rank == 4 and b.chance(50)
    return permute(
        b, x, b.random.choice([(0, 2, 3, 1), (0, 3, 1, 2)]) if usual else b.random.sample(range(x.rank), x.rank)
    )


@layer(5)
def reshape(b, x):
    shape, axis = list(x.shape), b.random.randint(0, x.rank)
    match b.random.choice(["merge", "merge", "divide", "unit", "like", "like", "flatten", "image"]):
        case "merge" if axis + 1 < x.rank:
            shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
        case "divide" if axis < x.rank < 6:
            factor = b.random.choice([n for n in range(1, 17) if shape[axis] % n == 0][-3:])
            shape[axis : axis + 1] = b.random.sample([factor, shape[axis] // factor], 2)
        case "unit" if x.rank < 6:
            return b.add("Unsqueeze", [x, b.integers([axis])], [*shape[:axis], 1, *shape[axis:]])
        case "like":
            other = b.earlier(lambda value: value.size == x.size)
            return b.add("Reshape", [x, b.raw("Shape", [other])[0]], other.shape)
        case "flatten" if x.rank:
            return b.add("Flatten", [x], (math.prod(shape[:axis]), math.prod(shape[axis:])), axis=axis)
        case _:
            shape = [1]
            for limit in (48, 12):
                left = x.size // math.prod(shape)
                shape.append(b.random.choice([n for n in range(1, limit + 1) if left % n == 0][-3:]))
            shape.append(x.size // math.prod(shape))
    return view(b, x, shape)


@layer(1.5, ranks=[4])
def shuffle_pixels(b, x):
    batch, channels, height, width = x.shape
    if height % 2 == 0 and width % 2 == 0 and b.chance(40):
        return b.add("SpaceToDepth", [x], (batch, 4 * channels, height // 2, width // 2), blocksize=2)
    x = x if channels % 4 == 0 else convolve(b, x, 4 * b.channels(), 3, 1)
    shape = (batch, x.shape[1] // 4, 2 * height, 2 * width)
    return b.add("DepthToSpace", [x], shape, blocksize=2, mode=b.random.choice(["DCR", "CRD"]))


@layer(2.5, ranks=range(1, 6))
def pad(b, x):
    mode = b.random.choice(["constant", "constant", "constant", "reflect", "edge"])
    axes = range(2, x.rank) if x.rank > 2 and b.chance(70) else [some_axis(b, x)]
    pads = [b.random.randint(0, min(2, x.shape[i % x.rank] - 1)) * (i % x.rank in axes) for i in range(2 * x.rank)]
    if mode == "constant" and x.shape[-1] > 2 and b.chance(15):
        pads[b.random.choice([x.rank - 1, -1])] = -1
    shape = [size + pads[axis] + pads[x.rank + axis] for axis, size in enumerate(x.shape)]
    y = b.add("Pad", [x, b.integers(pads), b.constant(b.random.choice([0, 0, 0.5]))], shape, mode=mode)
    return b.random.choice([convolve, pool])(b, y) if y.rank == 4 and b.chance(60) else y


@layer(1.5, ranks=range(1, 6))
def repeat(b, x):
    axis, count = b.random.randrange(x.rank), b.random.randint(2, 3)
    if x.shape[axis] == 1:
        return b.add("Expand", [x, b.integers(x.resized(axis, count))], x.resized(axis, count))
    counts = [count if other == axis else 1 for other in range(x.rank)]
    return b.add("Tile", [x, b.integers(counts)], x.resized(axis, count * x.shape[axis]))


@layer(2, ranks=range(1, 6))
def gather(b, x):
    axis, shape = some_axis(b, x), b.random.choice([(), (1,), (5,), (2, 3)])
    indices = b.integers(b.numbers.integers(-x.shape[axis], x.shape[axis], shape))
    if b.chance(30):
        indices = b.raw("ArgMax", [b.input((*shape, x.shape[axis]))], axis=-1, keepdims=0)[0]
    return b.add("Gather", [x, indices], x.shape[:axis] + shape + x.shape[axis + 1 :], axis=axis)


@layer(3, ranks=range(1, 7))
def reduce(b, x):
    axes, keep = sorted(b.random.sample(range(x.rank), b.random.randint(1, min(x.rank, 2)))), b.chance(70)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes]
    operator = b.random.choice(["ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceLogSumExp"])
    y = b.add(operator, [x, b.integers(axes)], shape, keepdims=keep)
    return b.add("Sub", [x, y]) if keep and b.chance(50) else y


@layer(3, ranks=range(1, 6))
def normalize(b, x):
    # A large epsilon keeps a nearly constant row from magnifying its roundings.
    epsilon, last = 0.1, x.shape[-1:]
    match b.random.choice(["softmax", "softmax", "layer", "instance", "top"]):
        case "layer":
            return b.add("LayerNormalization", [x, b.weights(last, 0.2, 1), b.weights(last, 0.3)], epsilon=epsilon)
        case "instance" if x.rank >= 3:
            affine = [b.weights(x.shape[1:2], 0.2, 1), b.weights(x.shape[1:2], 0.3)]
            return b.add("InstanceNormalization", [x, *affine], x.shape, epsilon=epsilon)
        case "top" if last[0] < 100:
            count = b.random.randint(1, last[0])
            b.values.append(Value(b.raw("TopK", [x, b.integers([count])], 2)[0], (*x.shape[:-1], count)))
            return b.values[-1]
    return b.add(b.random.choice(["Softmax", "Softmax", "LogSoftmax"]), [x], axis=b.random.randrange(x.rank))


@layer(5, ranks=range(1, 6))
def project(b, x, outputs=None):
    depth, outputs = x.shape[-1], outputs or b.channels()
    if x.rank == 2 and b.chance(50):
        inputs = [x, b.weights((outputs, depth), depth**-0.5), b.weights([outputs], 0.4)]
        return b.add("Gemm", inputs, (x.shape[0], outputs), transB=1, alpha=b.random.choice([1.0, 0.5]))
    y = b.add("MatMul", [x, b.weights((depth, outputs), depth**-0.5)], (*x.shape[:-1], outputs))
    return b.add("Add", [y, b.weights([outputs], 0.4)]) if b.chance(60) else y


def swap_last(b, x):
    return permute(b, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


@layer(1.5, ranks=range(2, 6))
def multiply(b, x):
    other = b.earlier(
        lambda v: v.rank >= 2 and v.shape[-1] == x.shape[-1] and broadcasts_to(v.shape[:-2], x.shape[:-2])
    )
    if x.size // x.shape[-1] * other.shape[-2] > ELEMENT_LIMIT:
        return None
    name = b.raw("MatMul", [b.add("Tanh", [x]), swap_last(b, other)])[0]
    return b.add("Div", [name, b.constant(x.shape[-1])], (*x.shape[:-1], other.shape[-2]))


@layer(1, ranks=range(1, 6))
def accumulate(b, x):
    axis = b.random.randrange(x.rank)
    sums = b.add("CumSum", [x, b.integers(axis)], exclusive=b.chance(30), reverse=b.chance(30))
    return b.add("Mul", [sums, b.constant(1 / x.shape[axis])])


@layer(1, ranks=range(1, 6))
def take_largest(b, x):
    axis = b.random.randrange(x.rank)
    count = b.random.randint(1, x.shape[axis])
    values, _ = b.raw("TopK", [x, b.integers([count])], 2, axis=axis, largest=b.chance(70))
    return b.add("Identity", [values], x.resized(axis, count))


@layer(1, ranks=range(1, 5))
def scatter(b, x):
    axis = b.random.randrange(x.rank)
    places = b.integers(b.numbers.integers(-x.shape[axis], x.shape[axis], x.shape))
    updates = b.earlier(lambda value: value.shape == x.shape)
    return b.add("ScatterElements", [x, places, updates or x], axis=axis, reduction=b.random.choice(["add", "max"]))


@layer(0.5, ranks=range(2, 6))
def keep_triangle(b, x):
    return b.add("Trilu", [x, b.integers(b.random.randint(-2, 2))], upper=b.chance(50))
