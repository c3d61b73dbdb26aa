"""TensorFlow's operations against NumPy, with shapes that are unknown until the run."""

import numpy as np
import pytest
from formats.files import X, assert_refused, constant, library, load, node, placeholder, run
from numpy.lib.stride_tricks import sliding_window_view


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


BLOCK, PICTURE, FILTER, CHANNELS = random(3, 4, 5), random(2, 7, 6, 4), random(3, 2, 4, 2), random(4)
WHOLE = np.array([7, -7, 8, -1], np.int32)
PADDINGS = [[0, 0], [1, 2], [0, 3]]
UNIT = [1, 1, 1, 1]


def windows(x, size, pads, strides=(1, 1), dilation=1, fill=0.0):
    """Gives [batch, row, column, channel, window row, window column]."""
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    extent = [(side - 1) * dilation + 1 for side in size]
    return sliding_window_view(padded, extent, (1, 2))[:, :: strides[0], :: strides[1], :, ::dilation, ::dilation]


def convolved(x, weights, pads, **options):
    return np.einsum("nyxchw,hwco->nyxo", windows(x, weights.shape[:2], pads, **options), weights)


def normalized(mean, variance, scale):
    return (PICTURE - mean) / np.sqrt(variance + 0.1) * scale - CHANNELS


def case(operation, inputs, expected, **attributes):
    """The first input is fed at run time, and the others are constants."""
    return pytest.param(operation, inputs, attributes, expected, id=operation)


def strided(index, begin, end, strides, **masks):
    return case("StridedSlice", [BLOCK, begin, end, strides], BLOCK[index], **masks)


CASES = [
    case("Relu6", [X * 3], [3, 0, 6, 0]),
    case("Rsqrt", [X * X], 1 / abs(X)),
    case("Square", [X], X * X),
    case("Log1p", [abs(X)], np.log1p(abs(X))),
    case("Expm1", [X], np.expm1(X)),
    case("FakeQuantWithMinMaxVars", [X, 0.0, 0.0], [0, 0, 0, 0]),
    case("Range", [np.float32(0), 0.3, 0.1], [0, 0.1, 0.2]),
    case("Reshape", [BLOCK[:0], [0, -1]], np.zeros((0, 20))),
    strided(np.s_[-9::-1], [-9], [0], [-1], end_mask=1),
    case(
        "Conv2DBackpropInput",
        [np.int32([2, 3]), np.ones((2, 3, 1, 1), "f"), [[[[5.0]]]]],
        np.full((1, 2, 3, 1), 5),
        strides=UNIT,
        padding="VALID",
    ),
    case("IsFinite", [np.float32([1, np.inf, np.nan])], [True, False, False]),
    case("NotEqual", [X, 3.0], X != 3),
    case("SquaredDifference", [X, 2.0], (X - 2) ** 2),
    case("FloorDiv", [WHOLE, [2, 2, -3, -3]], WHOLE // [2, 2, -3, -3], T="DT_INT32"),
    case("FloorDiv", [X, -1.5], X // -1.5, T="DT_FLOAT"),
    case("FloorMod", [WHOLE, 3], WHOLE % 3, T="DT_INT32"),
    case("FloorMod", [X, -1.5], X % -1.5, T="DT_FLOAT"),
    case("Mod", [WHOLE, 3], np.fmod(WHOLE, 3)),
    case("DivNoNan", [X, [0.0, 2, 0, 4]], [0, -1, 0, -1]),
    case("ClipByValue", [X, -3.0, 2.0], X.clip(-3, 2)),
    case("AddN", [WHOLE, WHOLE, WHOLE], 3 * WHOLE),
    case("Select", [np.array([True, False, True]), BLOCK, -BLOCK], BLOCK * np.reshape([1, -1, 1], (3, 1, 1))),
    case("BiasAdd", [BLOCK, CHANNELS], BLOCK + CHANNELS[:, None], data_format="NCHW"),
    case("FakeQuantWithMinMaxVars", [X * 0.7, -1.1, 1.9], [1, -1, 2, -1], num_bits=2),
    case("Dequantize", [np.uint8([0, 255]), -10.25, 244.75], [-10.25, 244.75], T="DT_QUINT8"),
    case("Dequantize", [np.uint8([0, 255]), -10.25, 244.75], [-10, 245], T="DT_QUINT8", mode="MIN_FIRST"),
    case("Mean", [BLOCK, [0, -1]], BLOCK.mean((0, 2), keepdims=True), keep_dims=True),
    case("Sum", [BLOCK, np.int32([])], BLOCK),
    case("Any", [BLOCK > 1, 1], (BLOCK > 1).any(1)),
    case("ArgMax", [BLOCK, 1], BLOCK.argmax(1)),
    case("Cumsum", [X, 0], [-3, -1, -4, 0], exclusive=True, reverse=True),
    case("BatchMatMulV2", [BLOCK, BLOCK], BLOCK @ BLOCK.transpose(0, 2, 1), adj_y=True),
    case("Einsum", [BLOCK, CHANNELS], CHANNELS @ BLOCK, equation="abc,b->ac"),
    case("Shape", [BLOCK], BLOCK.shape),
    case("Rank", [BLOCK], 3),
    case("Fill", [np.int32([2, 1]), 5.0], [[5], [5]]),
    case("OnesLike", [WHOLE], UNIT),
    case("Tile", [BLOCK, [1, 2, 3]], np.tile(BLOCK, [1, 2, 3])),
    case("Squeeze", [BLOCK[:1, :1]], BLOCK[0, 0]),
    case("Pack", [X, -X], np.stack([X, -X], -1), axis=-1),
    case("Unpack", [BLOCK], np.moveaxis(BLOCK, 1, 0), axis=1, num=4),
    case("SplitV", [BLOCK, [-1, 2], 1], np.split(BLOCK, 2, 1), num_split=2),
    case("ReverseV2", [BLOCK, [0, -1]], BLOCK[::-1, :, ::-1]),
    case("MirrorPad", [BLOCK, PADDINGS], np.pad(BLOCK, PADDINGS, "symmetric"), mode="SYMMETRIC"),
    case("Slice", [BLOCK, [0, 1, 2], [-1, 2, -1]], BLOCK[:, 1:3, 2:]),
    strided(np.s_[-1], [-1], [0], [1], shrink_axis_mask=1),
    strided(np.s_[::-2, 3:0:-1, -9:9:2], [0, 3, -9], [0, 0, 9], [-2, -1, 2], begin_mask=1, end_mask=1),
    strided(
        np.s_[None, ..., 1, None],
        [0, 0, 1, 0],
        [0, 0, 2, 0],
        UNIT,
        new_axis_mask=9,
        ellipsis_mask=2,
        shrink_axis_mask=4,
    ),
    strided(np.s_[:2, None, 1:], [1, 0, 1], [2, 0, 0], [1, 1, 1], begin_mask=1, end_mask=4, new_axis_mask=2),
    case("GatherV2", [BLOCK, [[3, 0]], 1], BLOCK[:, [[3, 0]]]),
    case("GatherNd", [BLOCK, [[2, 1], [0, 3]]], BLOCK[[2, 0], [1, 3]]),
    case("OneHot", [np.int32([1, -1]), 2, 5.0, 1.0], [[1, 5], [1, 1]]),
    case("Where", [BLOCK > 1], np.argwhere(BLOCK > 1)),
    case("TopKV2", [X, 2], [[3, 1], [2, 0]]),
    case(
        "NonMaxSuppressionV2", [np.float32([[0, 0, 9, 9], [0, 0, 9, 8], [9, 9, 12, 12]]), [-2.0, 3, -1], 9, 0.5], [1, 2]
    ),
    case(
        "Conv2D",
        [PICTURE, FILTER],
        convolved(PICTURE, FILTER, [(1, 2), (0, 3)], dilation=2),
        strides=UNIT,
        dilations=[1, 2, 2, 1],
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 2, 0, 3, 0, 0],
    ),
    case(
        "Conv2D",
        [PICTURE, FILTER[:, :, :2]],
        np.concatenate(
            [
                convolved(PICTURE[..., 2 * i : 2 * i + 2], FILTER[:, :, :2, i : i + 1], [(1, 1), (0, 1)])
                for i in range(2)
            ],
            -1,
        ),
        strides=UNIT,
        padding="SAME",
    ),
    case(
        "Conv3D",
        [PICTURE[None], FILTER[None]],
        convolved(PICTURE, FILTER, [(0, 0)] * 2)[None],
        strides=[1] * 5,
        padding="VALID",
    ),
    case(
        "AvgPool",
        [PICTURE],
        np.nanmean(windows(PICTURE, (3, 3), [(1, 1), (0, 1)], (2, 2), fill=np.nan), (4, 5)),
        ksize=[1, 3, 3, 1],
        strides=[1, 2, 2, 1],
        padding="SAME",
    ),
    case(
        "MaxPoolV2", [PICTURE, [1, 2, 3, 1], UNIT], windows(PICTURE, (2, 3), [(0, 0)] * 2).max((4, 5)), padding="VALID"
    ),
    case(
        "FusedBatchNormV3",
        [PICTURE, CHANNELS, -CHANNELS, X, X * X],
        normalized(X, X * X, CHANNELS),
        epsilon=0.1,
        is_training=False,
    ),
    case(
        "BatchNormWithGlobalNormalization",
        [PICTURE, X, X * X, -CHANNELS, CHANNELS],
        normalized(X, X * X, 1),
        variance_epsilon=0.1,
        scale_after_normalization=False,
    ),
    case(
        "ResizeNearestNeighbor", [PICTURE, [3, 4]], PICTURE[:, [1, 3, 5]][:, :, [0, 2, 3, 5]], half_pixel_centers=True
    ),
    case("SpaceToDepth", [PICTURE[:, :2, :2]], PICTURE[:, :2, :2].reshape(2, 1, 1, 16), block_size=2),
]


@pytest.mark.parametrize(("operation", "inputs", "attributes", "expected"), CASES)
def test_operation(operation, inputs, attributes, expected, device):
    names = [f"input{i}" for i in range(len(inputs))]
    graph = placeholder(names[0], inputs[0].dtype.name) + "".join(map(constant, names[1:], inputs[1:]))
    outputs = list(load(graph + node("y", operation, *names, **attributes), device).run(inputs[0]).values())
    actual = outputs[0] if len(outputs) == 1 else np.stack(outputs)
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual.astype(float), np.array(expected, float), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("operation", "function"), [("Log1p", np.log1p), ("Expm1", np.expm1)])
def test_small_numbers_keep_their_digits(operation, function, device):
    x = np.float32([1e-9, -1e-6, 0.4, -0.9, 30])
    np.testing.assert_allclose(run(placeholder() + node("y", operation, "x"), x, device=device), function(x), rtol=1e-5)


def test_variants_that_would_give_other_numbers_are_refused():
    assert_refused(placeholder() + node("y", "Cast", "x", DstT="DT_HALF", Truncate=True), "Cast with Truncate")
    grouped = constant("shape", [2, 7, 6, 8]) + constant("w", random(1, 1, 4, 4))
    grouped += node("y", "Conv2DBackpropInput", "shape", "w", "x", strides=UNIT, padding="SAME")
    assert_refused(placeholder() + grouped, "cannot reshape", PICTURE)


def test_space_to_batch_around_a_convolution_is_one_dilated_convolution(device):
    graph = placeholder() + constant("w", FILTER) + constant("block", [2, 2])
    graph += constant("paddings", [[2, 3], [1, 1]]) + constant("crops", [[0, 1], [0, 0]])
    graph += node("spread", "SpaceToBatchND", "x", "block", "paddings")
    graph += node("convolved", "Conv2D", "spread", "w", strides=UNIT, padding="VALID")
    session = load(graph + node("y", "BatchToSpaceND", "convolved", "block", "crops"), device).session(PICTURE)
    assert [step.nodes for step in session.profile() if step.primitive == "convolve"] == ["y"]
    np.testing.assert_allclose(
        session.outputs()["y"], convolved(PICTURE, FILTER, [(2, 2), (1, 1)], dilation=2), atol=1e-5
    )


def conditional(condition):
    """What tf.cond writes, with an operation on the true branch that Anylane lacks."""
    graph = placeholder() + condition + node("y", "Merge", "inference", "training")
    graph += node("switch", "Switch", "x", "phase") + node("pivot", "Identity", "switch:1")
    return graph + node("inference", "Neg", "switch") + node("training", "RandomUniform", "x", "^pivot")


def test_a_constant_condition_chooses_a_branch():
    def phase(value):
        return constant("default", value) + node("phase", "PlaceholderWithDefault", "default")

    np.testing.assert_array_equal(run(conditional(phase(False))), -X)
    assert_refused(conditional(phase(True)), "not supported: TensorFlow's RandomUniform")
    assert_refused(conditional(placeholder("phase", "bool")), "Switch on a condition that is not constant")


def test_outputs_are_the_unconsumed_tensors_unless_they_are_chosen():
    graph = (
        placeholder() + node("a", "Neg", "x") + node("b", "Abs", "a") + node("c", "Relu", "a") + node("init", "NoOp")
    )
    assert [output.name for output in load(graph).outputs] == ["b", "c"]
    graph += placeholder("labels") + node("loss", "Mystery", "c", "labels")
    assert_refused(graph, r"TensorFlow's Mystery \(\"loss\"\)")
    np.testing.assert_array_equal(load(graph, outputs=["a:0"]).run(X)["a:0"], -X)


def test_calls_are_inlined():
    body = constant("k", 4) + node("top", "TopKV2", "a", "k:output:0") + node("unused", "Mystery", "a")
    body += node("negated", "Neg", "top:values:0", "^k")
    graph = placeholder() + node("first", "PartitionedCall", "x", f='func { name: "f" }')
    graph += node("second", "StatefulPartitionedCall", "first:1", f='func { name: "f" }')
    outputs = load(graph + library("f", ["a"], body, ["top:indices:0", "negated:y:0"])).run(X)
    assert {name: y.tolist() for name, y in outputs.items()} == {"second": [3, 2, 1, 0], "second:1": [-4, -2, 1, 3]}
