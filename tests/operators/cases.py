"""Nodes with the old opsets, odd attributes and types that ONNX's own tests leave out."""

from itertools import product

import numpy as np
from operators.single_node import MICROSOFT, Fixed, fixed, integers, node, reals

IMAGE = reals(2, 4, 7, 9)
BLOCK = reals(3, 4, 5)
SPECIAL = np.float32([0, -0.0, 1e-20, -1e-4, 0.5, -0.999, 1, -1, 1.0001, 2.5, -30, 80, np.inf, -np.inf, np.nan])


def element_wise():
    for name in ["Asin", "Acos", "Atanh", "Asinh", "Acosh", "Sinh", "Cosh", "Ceil", "Round", "Reciprocal", "Relu"]:
        yield node(name, SPECIAL)
    for name in ["Softplus", "Softsign", "Elu", "Selu", "Celu", "HardSigmoid", "HardSwish", "Mish", "Tan", "Sign"]:
        yield node(name, SPECIAL[:-3])
    for alpha in [-0.5, 0.0, 0.2, 3.0]:
        yield node("LeakyRelu", BLOCK, alpha=alpha)
    for exponent in [-1, -0.5, 0, 0.5, 1.7, 2, 3]:
        yield node("Pow", reals(5, 3, low=0.1), fixed(exponent))
    for dtype in [np.int8, np.int32, np.int64]:
        yield node("Mod", integers(40, low=-99, high=99, dtype=dtype), np.array([[-7], [5]], dtype))
    yield node("Div", integers(9, low=-(2**62), high=2**62), np.int64([[-7], [2**33 + 1]]))
    yield node("Max", SPECIAL, SPECIAL[:, None])
    yield node("Min", BLOCK, reals(4, 1), fixed(0.5), opset=8)
    yield node("Mean", BLOCK, reals(5), reals(4, 1), opset=8)
    yield node("Clip", BLOCK, min=-0.5, opset=7)
    yield node("Clip", integers(9, low=-9, high=9), None, fixed(3, np.int64))
    yield node("PRelu", IMAGE, Fixed(reals(4, 1, 1)), opset=7)
    yield node("Shrink", integers(9, low=-9, high=9, dtype=np.int32), lambd=2.5, bias=1.5)
    yield node("IsInf", SPECIAL, detect_positive=0, detect_negative=0)
    yield node("Dropout", BLOCK, ratio=0.3, opset=7)
    for source, target in product([np.float32, np.int64, np.uint8, np.bool_], [2, 5, 7, 9, 10, 13]):
        yield node("Cast", reals(12, low=0, high=200).astype(source), to=target)


def shapes():
    yield node("Reshape", reals(2, 0), [-1, 5])
    yield node("Flatten", BLOCK, axis=3, opset=9)
    yield node("Squeeze", reals(1, 3, 1, 2), opset=11)
    yield node("Squeeze", reals(1, 3, 1, 2), axes=[-2], opset=11)
    yield node("Unsqueeze", BLOCK, axes=[4, 0], opset=9)
    yield node("Tile", reals(2, 1, 2, 2, 3, 2), [2, 3, 2, 1, 2, 2])
    yield node("Tile", BLOCK, [1, 0, 2])
    yield node("Expand", reals(3, 1), [2, 1, 0])
    yield node("Split", IMAGE, axis=3, split=[2, 0, 7], outputs=3, opset=7)
    yield node("Split", IMAGE, axis=-2, num_outputs=3, outputs=3)
    yield node("Concat", BLOCK, reals(3, 0, 5), reals(3, 2, 5), axis=1)
    yield node("Slice", IMAGE, starts=[1, -4], ends=[1000, -1], axes=[3, 2], opset=9)
    yield node("Slice", IMAGE, [2**63 - 1, -100], [-(2**63), 3], [-1, 2], [-2, 2**62])
    yield node("Slice", IMAGE, [5], [2], [2])
    yield node("DepthToSpace", reals(2, 18, 2, 3), blocksize=3, opset=7)
    yield node("SpaceToDepth", reals(2, 2, 6, 9), blocksize=3)
    for mode in ["constant", "reflect", "edge", "wrap"]:
        yield node("Pad", IMAGE, [0, 1, 2, 3, 0, 0, 3, 1], mode=mode)
        yield node("Pad", integers(5, 6, low=0, high=255, dtype=np.uint8), [-1, 2, 2, -2], mode=mode)
    yield node("Pad", BLOCK, [5, 4], None, [2], mode="wrap")
    yield node("Pad", BLOCK, pads=[1, 0, 2, 0, 1, 0], value=1.5, opset=7)
    yield node("Range", fixed(10, np.int64), fixed(-(2**40), np.int64), fixed(-(2**37), np.int64))
    yield node("Range", fixed(1), fixed(0), fixed(0.25))
    yield node("OneHot", integers(2, 3, low=-6, high=6), 5, fixed([-1, 3]), axis=1)
    yield node("Trilu", BLOCK, np.array(-1), upper=0)


def indexing():
    for indices in [2, [-1], [3, 2, 1], [1, 1, 1], [[0, 1], [2, 3]], [0, 3, -2], []]:
        yield node("Gather", BLOCK, indices, axis=1)
    yield node("Gather", BLOCK > 0, integers(2, 3, low=-5, high=4, dtype=np.int32), axis=-1)
    yield node("GatherElements", BLOCK, integers(2, 7, 3, low=-4, high=3), axis=1)
    yield node("GatherND", IMAGE, integers(2, 3, 5, 2, low=-4, high=3), batch_dims=1)
    yield node("ScatterND", IMAGE, np.int64([[[1, -1], [0, 2]]]), reals(1, 2, 7, 9))
    for reduction in ["add", "mul", "min", "max"]:
        yield node(
            "ScatterElements", BLOCK, integers(2, 6, 3, low=-4, high=3), reals(2, 6, 3), axis=1, reduction=reduction
        )
    yield node("ReverseSequence", BLOCK, np.int64([1, 4, 2]), batch_axis=0, time_axis=1)
    yield node("NonZero", integers(3, 4, 5, low=0, high=1))
    yield node("NonZero", np.zeros((2, 3), np.float32))
    yield node("Compress", BLOCK, np.array([True, False, True]), axis=2)
    for ordered in [0, 1]:
        yield node("Unique", integers(40, low=-5, high=5), sorted=ordered, outputs=4)
        yield node("Unique", integers(2, 20, low=0, high=2), sorted=ordered, axis=1, outputs=4)
    for centered in [0, 1]:
        boxes, scores = reals(2, 70, 4, low=1, high=9), reals(2, 3, 70)
        yield node("NonMaxSuppression", boxes, scores, [9], fixed([0.3]), fixed([0.5]), center_point_box=centered)
    yield node("NonMaxSuppression", reals(1, 5, 4), reals(1, 1, 5))


def reductions():
    for name in ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare"]:
        yield node("Reduce" + name, IMAGE, axes=[0, -1], keepdims=0, opset=11)
        yield node("Reduce" + name, IMAGE, [2, 3])
        yield node("Reduce" + name, integers(3, 4, low=-9, high=9, dtype=np.int32), [1])
    yield node("ReduceLogSumExp", IMAGE, axes=[0, -1], keepdims=0, opset=11)
    yield node("ReduceLogSumExp", np.float32([[900, 901], [-900, -901]]), [1])
    yield node("ArgMin", integers(4, 9, low=0, high=2, dtype=np.int32), axis=1, select_last_index=1)
    yield node("CumSum", integers(3, 4, 5, low=-(2**50), high=2**50), 1, exclusive=1, reverse=1)
    yield node("TopK", BLOCK, k=2, axis=1, outputs=2, opset=9)
    yield node("TopK", integers(3, 30, low=0, high=5), [7], largest=0, outputs=2)
    for name, opset in product(["Softmax", "LogSoftmax", "Hardmax"], [11, 13]):
        yield node(name, BLOCK, axis=1, opset=opset)


def normalizations():
    def statistics(*shape):
        return [Fixed(reals(*shape, low=low)) for low in [-1, -2, -3, 0.5]]

    yield node("BatchNormalization", IMAGE, *statistics(4), epsilon=0.1, opset=7)
    yield node("BatchNormalization", BLOCK, *statistics(4, 5), spatial=0, opset=7)
    yield node("BatchNormalization", reals(3, 4), *statistics(4))
    yield node("InstanceNormalization", BLOCK, reals(4), reals(4, low=0))
    yield node("GroupNormalization", IMAGE, reals(4), reals(4, low=0), num_groups=2)
    yield node("LayerNormalization", BLOCK, reals(4, 5), axis=1, outputs=3)
    yield node("SimplifiedLayerNormalization", BLOCK, reals(5), epsilon=0.01)
    yield node("LpNormalization", BLOCK, axis=1, p=1)
    yield node("MeanVarianceNormalization", BLOCK, axes=[1, 2])
    yield node("LRN", IMAGE, size=3, alpha=0.5, beta=0.6, bias=2.0)


def products():
    for left, right in [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 4, 5), (5,)), ((2, 1, 3, 4, 5), (3, 1, 5, 2))]:
        yield node("MatMul", reals(*left), reals(*right))
    yield node("MatMul", integers(3, 4, low=-(2**28), high=2**28), integers(4, 2, low=-(2**28), high=2**28))
    yield node("Gemm", reals(5, 3), Fixed(reals(4, 5)), reals(3, 1), transA=1, transB=1, alpha=0.5, beta=-2.0, opset=7)
    yield node("Det", reals(2, 3, 5, 5))
    yield node("Det", np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 6]]))
    for equation, sizes in {
        "bhid,bhjd->bhij": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "bchw, bkc -> bkhw": [(2, 3, 4, 5), (2, 6, 3)],
        "ij,jk,kl": [(2, 3), (3, 4), (4, 5)],
        "...ij,...jk->...ki": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "iji->j": [(3, 4, 3)],
        "i,j->ji": [(3,), (4,)],
        "abc,cba->": [(2, 3, 4), (4, 3, 2)],
        "ab,cb->c": [(2, 1), (3, 4)],
        "ba": [(2, 3)],
    }.items():
        yield node("Einsum", *(reals(*size) for size in sizes), equation=equation)


def convolutions():
    volume, line = reals(2, 4, 5, 6, 4), reals(2, 4, 11)
    yield node("Conv", line, Fixed(reals(6, 2, 3)), reals(6), group=2, dilations=[2], pads=[3, 1], strides=[2])
    yield node(
        "Conv", volume, Fixed(reals(3, 4, 2, 3, 2)), strides=[2, 1, 2], dilations=[2, 1, 1], pads=[1, 0, 1, 2, 1, 0]
    )
    for auto_pad in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        yield node("Conv", IMAGE, Fixed(reals(3, 4, 2, 4)), auto_pad=auto_pad, strides=[2, 3])
        yield node("ConvTranspose", IMAGE, Fixed(reals(4, 2, 3, 4)), auto_pad=auto_pad, strides=[2, 3])
        yield node("MaxPool", IMAGE, kernel_shape=[2, 4], auto_pad=auto_pad, strides=[2, 3])
    for size, stride, dilation in [(1, 2, 1), (2, 2, 1), (4, 2, 1), (3, 2, 2), (3, 4, 2), (5, 3, 2), (3, 1, 2)]:
        window = {"strides": [stride] * 2, "dilations": [dilation, 1], "output_padding": [0, stride - 1]}
        yield node(
            "ConvTranspose", IMAGE, Fixed(reals(4, 3, size, size)), reals(6), group=2, pads=[1, 0, 2, 1], **window
        )
    yield node("ConvTranspose", reals(1, 16, 5, 6), Fixed(reals(16, 16, 4, 4)), strides=[2, 2], pads=[1] * 4)
    yield node("ConvTranspose", IMAGE, reals(4, 2, 3, 3), strides=[2, 2], output_shape=[14, 16])
    yield node("ConvTranspose", line, reals(4, 2, 8), strides=[4], pads=[2, 2])
    yield node("ConvTranspose", volume, reals(4, 1, 3, 2, 1), strides=[2, 1, 2], pads=[2, 0, 0, 1, 1, 0])
    yield node("Col2Im", reals(2, 12, 12), [6, 7], [2, 3], strides=[2, 1], dilations=[1, 2], pads=[1, 0, 1, 0])
    for x, ceil_mode in product([line, IMAGE, volume], [0, 1]):
        rank = x.ndim - 2
        window = {"kernel_shape": [3] * rank, "strides": [2] * rank, "pads": [1] * rank + [0] * rank}
        yield node("MaxPool", x, **window, ceil_mode=ceil_mode, storage_order=ceil_mode, outputs=2)
        yield node("AveragePool", x, **window, ceil_mode=ceil_mode)
        yield node("AveragePool", x, **window, ceil_mode=ceil_mode, count_include_pad=1)
        yield node("LpPool", x, **window, ceil_mode=ceil_mode, p=3)
    yield node("MaxPool", integers(1, 2, 5, 5, low=-128, high=-1, dtype=np.int8), kernel_shape=[3, 3], pads=[1] * 4)
    yield node("AveragePool", IMAGE, kernel_shape=[2, 3], dilations=[3, 2], pads=[1, 2, 1, 2])
    for name in ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]:
        yield node(name, volume)


def resizes():
    mappings = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    for mode, mapping in product(["nearest", "linear", "cubic"], mappings):
        yield node("Resize", IMAGE, None, None, [2, 4, 12, 4], mode=mode, coordinate_transformation_mode=mapping)
        # With aligned corners and a fractional length, ONNX's own tests differ from ONNX Runtime.
        scales = fixed([1, 1, 2, 3] if mapping == "align_corners" else [1, 1, 0.6, 1.7])
        yield node("Resize", IMAGE, None, scales, mode=mode, coordinate_transformation_mode=mapping)
    for rounding in ["round_prefer_ceil", "floor", "ceil"]:
        yield node("Resize", IMAGE, None, fixed([1, 1, 2, 0.5]), nearest_mode=rounding)
    for mode in ["nearest", "linear"]:
        yield node("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 3.0], mode=mode, opset=7)
        yield node("Upsample", IMAGE, fixed([1, 1, 1.5, 2]), mode=mode, opset=9)
        yield node("Resize", IMAGE, fixed([1, 1, 0.6, 2.5]), mode=mode, opset=10)
        yield node("Resize", IMAGE, None, fixed([1, 2, 1.5, 1]), mode=mode)
        yield node("Resize", reals(1, 2, 3, 4, 5), None, fixed([1, 1, 2, 2, 2]), mode=mode)
        yield node("Resize", IMAGE, None, None, [3], axes=[2], mode=mode)
    for mode in ["linear", "cubic"]:
        yield node("Resize", IMAGE, None, None, [2, 4, 3, 20], mode=mode, antialias=1, exclude_outside=1)
    yield node("Resize", reals(1, 1, 10, 10), None, fixed([1, 1, 0.7, 0.9]))
    yield node("Resize", reals(9), None, None, [4])
    for size in [(26, 46), (31, 62)]:  # where the place of an output is a whole number but for rounding
        floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        yield node("Resize", reals(1, 1, 14, 26), None, None, [1, 1, *size], **floor)
    yield node("Resize", integers(1, 2, 5, 4, low=0, high=2**30, dtype=np.int32), None, None, [1, 2, 7, 3])
    yield node(
        "Resize", IMAGE, fixed([]), fixed([1, 1, 2, 2]), coordinate_transformation_mode="tf_half_pixel_for_nn", opset=11
    )


def samplings():
    for mode, padding, corners in product(["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]):
        yield node(
            "GridSample", IMAGE, reals(2, 3, 5, 2, low=-4), mode=mode, padding_mode=padding, align_corners=corners
        )
    yield node("GridSample", IMAGE, reals(2, 3, 5, 2), mode="bilinear", opset=16)
    regions = np.float32([[1, 1, 12, 9], [-6.1, -5.2, 4, 3], [3, 2, 3.5, 2.5], [8, 6, 25, 20]])
    for mode, ratio, opset in product(["avg", "max"], [0, 2], [10, 16]):
        sizes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.6}
        yield node(
            "RoiAlign", IMAGE, regions, np.int64([1, 0, 0, 1]), mode=mode, sampling_ratio=ratio, opset=opset, **sizes
        )
    offsets, mask = reals(2, 24, 4, 7), reals(2, 12, 4, 7)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 1, 1, 1]}
    yield node("DeformConv", IMAGE, reals(6, 2, 2, 3), offsets, reals(6), mask, group=2, offset_group=2, **window)


def recurrent():
    def layer(name, gates, directions, **attributes):
        weights = [reals(directions, gates * 3, 5), reals(directions, gates * 3, 3), reals(directions, gates * 6)]
        inputs = [reals(4, 2, 5), *map(Fixed, weights), np.int32([4, 2]), reals(directions, 2, 3)]
        if name == "LSTM":
            inputs += [reals(directions, 2, 3, low=-1), reals(directions, 9)]
        return node(name, *inputs, hidden_size=3, outputs=3 if name == "LSTM" else 2, **attributes)

    for name, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]:
        yield layer(name, gates, 1, direction="reverse", opset=7)
        yield layer(name, gates, 2, direction="bidirectional", clip=1.5)
    yield layer("GRU", 3, 1, linear_before_reset=1)
    yield layer("LSTM", 4, 1, input_forget=1)
    parameters = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    yield layer("LSTM", 4, 1, activations=["HardSigmoid", "Softsign", "LeakyRelu"], **parameters)


def levels(*shape, dtype=np.uint8):
    return integers(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max, dtype=dtype)


def quantization(scale, zero, dtype=np.uint8):
    return fixed(scale), fixed(zero, dtype)


def quantized():
    image, weights, matrix = levels(2, 4, 7, 9), Fixed(levels(6, 2, 3, 3)), Fixed(levels(5, 6))
    first, second, third = quantization(0.02, 120), quantization(0.013, 131), quantization(0.21, 99)
    halves = np.arange(-300, 300, dtype=np.float32) / 4
    for dtype in [np.uint8, np.int8, np.uint16, np.int16]:
        yield node("QuantizeLinear", halves, *quantization(0.5, 3, dtype))
        yield node("DequantizeLinear", levels(3, 4, dtype=dtype), *quantization([0.5, 2, 3], [3, 0, 9], dtype), axis=0)
    yield node(
        "QuantizeLinear", BLOCK, Fixed(reals(3, 4, 3, low=0.01, high=0.1)), Fixed(levels(3, 4, 3)), axis=2, block_size=2
    )
    yield node("DequantizeLinear", levels(7, dtype=np.int32), fixed(0.1), opset=10)
    yield node("DynamicQuantizeLinear", IMAGE, outputs=3)
    yield node("DynamicQuantizeLinear", np.zeros(4, np.float32), outputs=3)
    yield node("ConvInteger", image, weights, first[1], second[1], group=2, pads=[1, 2, 0, 1])
    yield node("MatMulInteger", levels(2, 3, 900), Fixed(levels(900, 4)), first[1], Fixed(levels(4)))
    scales, bias = Fixed(reals(6, low=0.005, high=0.02)), Fixed(integers(6, low=-999, high=999, dtype=np.int32))
    yield node("QLinearConv", image, *first, weights, scales, second[1], *third, bias, group=2, pads=[1] * 4)
    yield node("QLinearMatMul", levels(2, 3, 5), *first, matrix, *second, *third)
    yield node(f"{MICROSOFT}.QGemm", levels(5, 3), *first, matrix, *second, bias, *third, transA=1, alpha=0.5)
    yield node(f"{MICROSOFT}.MatMulIntegerToFloat", levels(3, 5), matrix, first[0], scales, first[1], None, reals(6))
    yield node(f"{MICROSOFT}.DynamicQuantizeMatMul", BLOCK, matrix, *second, reals(6))
    for name in ["Add", "Mul"]:
        yield node(f"{MICROSOFT}.QLinear{name}", levels(3, 5), *first, levels(5), *second, *quantization(0.0371, 99))
    yield node(f"{MICROSOFT}.QLinearSigmoid", image, *first, *quantization(1 / 256, 0))
    yield node(f"{MICROSOFT}.QLinearLeakyRelu", image, *first, *second, alpha=0.1)
    yield node(f"{MICROSOFT}.QLinearGlobalAveragePool", image, *first, *second, channels_last=1)
    yield node(f"{MICROSOFT}.QLinearAveragePool", image, *first, *second, kernel_shape=[3, 3])
    yield node(f"{MICROSOFT}.QLinearConcat", *third, levels(3, 5), *first, levels(3, 2), *second, axis=1)


def signals():
    yield node("DFT", reals(2, 6, 3, 2), 9, axis=1, inverse=1, opset=17)
    yield node("DFT", reals(2, 3, 11, 1), 7, onesided=1)
    yield node("STFT", reals(2, 50, 1), 7, reals(12, low=0, high=0.2))
    yield node("MelWeightMatrix", 20, 128, 16000, fixed(50), fixed(7000))
    yield node("HammingWindow", 9, periodic=0)


def fused():
    yield node(f"{MICROSOFT}.Gelu", BLOCK)
    yield node(f"{MICROSOFT}.QuickGelu", BLOCK, alpha=1.5)
    yield node(f"{MICROSOFT}.FastGelu", BLOCK, reals(5))
    yield node(f"{MICROSOFT}.BiasGelu", BLOCK, reals(5))
    yield node(f"{MICROSOFT}.FusedMatMul", BLOCK, reals(3, 2, 5), transB=1, alpha=0.3)
    skip, vectors = reals(3, 4, 5, low=0), [reals(5, low=low) for low in [-1, -2, -3]]
    yield node(f"{MICROSOFT}.SkipLayerNormalization", BLOCK, skip, *vectors)
    yield node(f"{MICROSOFT}.SkipSimplifiedLayerNormalization", BLOCK, skip, *vectors[:2], epsilon=0.01)
    activation = {"activation": "Clip", "activation_params": [-1.0, 2.0]}
    yield node(f"{MICROSOFT}.FusedConv", IMAGE, reals(4, 4, 1, 1), reals(4), reals(2, 4, 7, 9, low=0), **activation)
    yield node(f"{MICROSOFT}.FusedGemm", reals(3, 4), reals(4, 5), reals(5), activation="Elu", activation_alpha=0.3)
    lengths, flags = np.int32([4, 2, 3]), np.int32([[1, 1, 1, 1], [1, 0, 1, 0], [1, 1, 1, 0]])
    projection = [BLOCK, Fixed(reals(5, 18, low=-1, high=1)), Fixed(reals(18))]
    yield node(f"{MICROSOFT}.Attention", *projection, lengths, num_heads=2, unidirectional=1)
    yield node(
        f"{MICROSOFT}.Attention", *projection, flags, None, reals(1, 2, 4, 4), num_heads=2, qkv_hidden_sizes=[4, 4, 10]
    )
    yield node(
        f"{MICROSOFT}.MultiHeadAttention", reals(3, 5, 6), reals(3, 4, 6), reals(3, 4, 8), reals(20), flags, num_heads=2
    )
    tokens, tables = integers(3, 4, low=0, high=8, dtype=np.int32), [Fixed(reals(rows, 5)) for rows in [9, 6, 2]]
    mask = np.int32(np.arange(4) < lengths[:, None])
    yield node(f"{MICROSOFT}.EmbedLayerNormalization", tokens, flags, *tables, *vectors[:2], mask, outputs=2)
    for zeros in [None, Fixed(levels(10))]:
        packed = [Fixed(levels(5, 3, 8)), Fixed(reals(15, low=0.01, high=0.1)), zeros]
        yield node(f"{MICROSOFT}.MatMulNBits", reals(2, 40), *packed, K=40, N=5, bits=4, block_size=16)


FAMILIES = [
    element_wise,
    shapes,
    indexing,
    reductions,
    normalizations,
    products,
    convolutions,
    resizes,
    samplings,
    recurrent,
    quantized,
    signals,
    fused,
]
CASES = [case for family in FAMILIES for case in family()]

# Anylane's own operators. ONNX Runtime lacks them, but any file may name them.
OWN_CASES = [
    node("anylane.Compact", reals(9) > 0, capacity=4),
    node("anylane.Suppress", reals(6, 4), reals(6) > -1, iou_threshold=0.5, limit=3),
    node("anylane.ChannelMoments", IMAGE, outputs=2),
    node("anylane.BatchNormalizationGradient", IMAGE, IMAGE, reals(4), reals(4), reals(4), outputs=3),
    node("anylane.SwishGradient", BLOCK, BLOCK),
    node("anylane.ConvWeightGradient", IMAGE, IMAGE, kernel_shape=[3, 3], pads=[1] * 4, strides=[1, 1], group=2),
    node("anylane.MaxPoolGradient", IMAGE, IMAGE, kernel_shape=[3, 3], pads=[1] * 4, strides=[1, 1], dilations=[1, 1]),
]
