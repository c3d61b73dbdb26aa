"""Groups of layers that the compiler's passes look for, and near misses that they must leave alone."""

import math

import numpy as np
from onnx import TensorProto, helper
from random_graphs.builder import ELEMENT_LIMIT
from random_graphs.layers import (
    LAYERS,
    activate,
    combine,
    convolve,
    cut,
    join,
    layer,
    permute,
    project,
    swap_last,
    upsample,
    view,
)

__all__ = ["LAYERS"]


@layer(1)
def long_chain(b, x):
    """More instructions and operands than one program holds."""
    for _ in range(b.random.randint(3, 9)):
        x = b.random.choice([activate, combine])(b, x)
    return x


@layer(3, ranks=[4])
def decode(b, x):
    """A U-Net's way up: upsampling, perhaps joined by a skip connection, and then a convolution."""
    if x.shape[2] % 2 or x.shape[3] % 2 or b.chance(30):
        return convolve(b, upsample(b, x))
    parts = [upsample(b, convolve(b, x, b.channels(), 3, 2)), x]
    return convolve(
        b,
        join(b, parts[:: b.random.choice([1, 1, -1])], 1),
        *b.random.choice([(), (None, 1, 1), (None, 3, 1), (16, 3, 1)]),
    )


@layer(5, ranks=[4])
def block(b, x):
    channels = x.shape[1]
    match b.random.choice(["residual", "inverted", "siblings", "dense", "excite", "partial", "shuffle"]):
        case "residual":
            y = convolve(b, convolve(b, x, b.channels(), stride=1, size=b.random.choice([1, 3])), channels, 3, 1)
            return activate(b, b.add("Add", [x, y]))
        case "inverted":
            wide, stride = b.channels(), b.random.choice([1, 1, 2])
            y = convolve(b, convolve(b, convolve(b, x, wide, 1, 1), wide, 3, stride, groups=wide), channels, 1, 1)
            return b.add("Add", [y, x]) if y.shape == x.shape else y
        case "siblings":
            size = b.random.choice([1, 3])
            branches = [convolve(b, x, b.channels(), size, 1) for _ in range(b.random.randint(2, 3))]
            return join(b, [*branches[:-1], convolve(b, branches[-1], b.channels(), 3, 1)], 1)
        case "dense":
            parts = [x]
            for _ in range(b.random.randint(2, 3)):
                parts.append(convolve(b, join(b, parts, 1), b.channels(), 3, 1))
            return b.add("Add", [b.add("Mul", [convolve(b, join(b, parts, 1), channels, 1, 1), b.constant(0.2)]), x])
        case "excite":
            squeezed = convolve(b, b.add("GlobalAveragePool", [x], (*x.shape[:2], 1, 1)), b.channels(), 1, 1)
            return b.add("Mul", [x, b.add("Sigmoid", [convolve(b, squeezed, channels, 1, 1)])])
        case "partial":
            half = b.channels()
            parts = cut(b, convolve(b, x, 2 * half, 1, 1), 1, [half, half])
            return join(b, [*parts, b.add("Add", [parts[1], convolve(b, parts[1], half, 3, 1)])], 1)
    if channels % 2:
        return None
    y = permute(b, view(b, x, (x.shape[0], 2, channels // 2, *x.shape[2:])), (0, 2, 1, 3, 4))
    return convolve(b, view(b, y, x.shape))


@layer(2.5, ranks=(3, 4))
def attend(b, x):
    image = x.shape if x.rank == 4 else None
    if image:
        x = swap_last(b, view(b, x, (*x.shape[:2], x.shape[2] * x.shape[3])))
    (batch, length, width), heads, depth = x.shape, b.random.randint(1, 3), b.random.choice([4, 8, 16, 16, 21, 32])
    if batch * heads * length * length > ELEMENT_LIMIT:
        return x
    if b.chance(50):
        parts = cut(b, project(b, x, 3 * heads * depth), 2, [heads * depth] * 3)
    else:
        parts = [project(b, x, heads * depth) for _ in range(3)]
    queries, keys, values = (permute(b, view(b, part, (batch, length, heads, depth)), (0, 2, 1, 3)) for part in parts)
    # The scores are seldom offered to other layers, whose use of them would keep the attention from being fused.
    square, offered, scale = (batch, heads, length, length), len(b.values), b.constant(0.5 / math.sqrt(depth))
    if b.chance(30):
        scores = b.add("MatMul", [b.add("Mul", [queries, scale]), swap_last(b, keys)], square)
    else:
        scores = b.add("Mul", [b.raw("MatMul", [queries, swap_last(b, keys)])[0], scale], square)
    if is_masked := b.chance(50):
        hidden = b.raw("Greater", [b.input((batch, 1, 1, length)), b.constant(0.5)])[0]
        hidden = b.raw("And", [hidden, b.constant(np.arange(length) > 0, bool)])[0]
        mask = b.raw("Where", [hidden, b.constant(b.random.choice([-1e4, -3e38])), b.constant(0)])[0]
        scores = b.raw("Add", [scores, mask])[0]
    shares = b.add("Softmax", [scores], square, axis=-1 if is_masked or b.chance(85) else -2)
    if b.chance(30):
        y = swap_last(b, b.add("MatMul", [swap_last(b, values), swap_last(b, shares)], (batch, heads, depth, length)))
    else:
        y = b.add("MatMul", [shares if b.chance(90) else swap_last(b, shares), values], values.shape)
    if b.chance(85):
        del b.values[offered:]
    y = b.add("Add", [x, project(b, view(b, permute(b, y, (0, 2, 1, 3)), (batch, length, heads * depth)), width)])
    return view(b, swap_last(b, y), image) if image else y


@layer(0.8)
def branch(b, x):
    """An If on a run-time condition, which divides the plan into segments."""
    other, bodies = b.earlier(lambda value: value.shape == x.shape), {}
    for attribute, operator in (("then_branch", "Add"), ("else_branch", "Max")):
        result = helper.make_tensor_value_info(b.name("inner"), TensorProto.FLOAT, None)
        node = helper.make_node(operator, [x.name, other.name], [result.name])
        bodies[attribute] = helper.make_graph([node], attribute, [], [result])
    return b.add("If", [b.raw("Greater", [b.input(()), b.constant(0)])[0]], x.shape, **bodies)


@layer(1.5, ranks=[4])
def pyramid(b, x):
    """Pools of pools, or a pool before a 1x1 convolution."""
    parts = [x]
    for _ in range(b.random.randint(1, 3)):
        sizes = b.random.choices([1, 3, 5], k=2)
        pads = [size // 2 for size in sizes * 2]
        if sizes[1] > 1 and b.chance(15):
            pads[1], pads[3] = pads[1] + 1, pads[3] - 1
        operator = "AveragePool" if b.chance(35) else "MaxPool"
        counting = {"count_include_pad": b.random.randint(0, 1)} if operator == "AveragePool" else {}
        parts.append(b.add(operator, [parts[-1]], kernel_shape=sizes, pads=pads, **counting))
    return convolve(b, join(b, parts, 1) if b.chance(50) else parts[-1], b.channels(), 1, 1)


@layer(2, ranks=range(1, 6))
def normalize_by_hand(b, x):
    usual = (
        [x.rank - 1] if b.chance(50) else sorted(b.random.sample(range(x.rank), b.random.randint(1, min(x.rank, 2))))
    )

    def mean(value):
        axes = usual if b.chance(85) else [b.random.randrange(x.rank)]
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return b.add("ReduceMean", [value, b.integers(axes)], shape)

    def mostly(value):
        return value if b.chance(88) else b.earlier(lambda other: other.shape == x.shape)

    centred = b.add("Sub", [x, mean(mostly(x))]) if b.chance(70) else x
    squared = mostly(centred)
    squares = b.raw("Pow", [squared, b.constant(2)]) if b.chance(50) else b.raw("Mul", [squared, squared])
    deviation = b.add("Sqrt", [b.add("Add", [mean(squares[0]), b.constant(0.1)])])
    if b.chance(30):
        return b.add("Mul", [centred, b.add("Reciprocal", [deviation])])
    return b.add("Div", [centred, deviation])
