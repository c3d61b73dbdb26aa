"""ATen's operators in terms of Anylane's. Each translation takes a builder and then the operator's own arguments.

PyTorch's decompositions break most other operators into these.
"""

# ruff: noqa: ANN401 (what a traced graph holds has no static type)
from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from ._builder import DTYPES, MAX_RANK, Builder, Value, require

aten = torch.ops.aten
Sizes = Sequence[int]
Translation = TypeVar("Translation", bound=Callable[..., Any])

TRANSLATIONS: dict[object, Callable[..., Any]] = {operator.getitem: lambda _, values, index: values[index]}


def translates(*targets: object) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(targets, translation))
        return translation

    return register


def _with_axes(x: Value) -> Value:
    """PyTorch lets a scalar stand for a tensor of one axis, and ONNX does not."""
    require(x.shape)
    return x


def _unwrapped(build: Builder, indices: Value, length: int) -> str:
    """Where PyTorch refuses a negative index, ONNX would count from the end. It is put out of range instead."""
    is_negative = build("Less", indices, build.typed(0, indices.dtype))
    return build("Where", is_negative, build.typed(length, indices.dtype), indices)


# ---- Element-wise ----

_UNARY = {
    "abs": "Abs", "neg": "Neg", "sign": "Sign", "floor": "Floor", "ceil": "Ceil", "round": "Round", "sqrt": "Sqrt",
    "reciprocal": "Reciprocal", "exp": "Exp", "log": "Log", "erf": "Erf", "sin": "Sin", "cos": "Cos", "tan": "Tan",
    "atan": "Atan", "tanh": "Tanh", "sigmoid": "Sigmoid", "relu": "Relu", "silu": "Swish", "mish": "Mish",
    "hardswish": "HardSwish", "logical_not": "Not", "bitwise_not": "BitwiseNot", "clone": "Identity",
    "alias": "Identity", "detach": "Identity", "lift_fresh_copy": "Identity", "_to_copy": "Identity",
}  # fmt: skip
_BINARY = {
    "mul": "Mul", "div": "Div", "maximum": "Max", "minimum": "Min", "pow": "Pow", "logical_and": "And",
    "logical_or": "Or", "bitwise_and": "BitwiseAnd", "bitwise_or": "BitwiseOr",
}  # fmt: skip
_COMPARISONS = {
    "eq": "Equal",
    "ne": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}


def _overloads(name: str) -> list[object]:
    """Those on tensors and numbers."""
    packet = getattr(aten, name)
    kinds = {"default", "Tensor", "Scalar", "Tensor_Scalar", "Tensor_Tensor"}
    return [getattr(packet, kind) for kind in packet.overloads() if kind in kinds]


def _name(build: Builder) -> str:
    return str(build.node.target).split(".")[1]


@translates(*(getattr(aten, name).default for name in _UNARY))
def _unary(build: Builder, x: Value, **_layout: object) -> str:
    is_whole_already = _name(build) in ("floor", "ceil", "round") and not x.dtype.is_floating_point
    return x if is_whole_already else build.mixed(_UNARY[_name(build)], x)


@translates(*(overload for name in _BINARY for overload in _overloads(name)))
def _binary(build: Builder, a: Value | float, b: Value | float) -> str:
    return build.mixed(_BINARY[_name(build)], a, b)


@translates(*_overloads("add"), *_overloads("sub"))
def _add(build: Builder, a: Value | float, b: Value | float, alpha: float = 1) -> str:
    require(build.result.dtype != torch.bool)
    addend = build.typed(b) if alpha == 1 else build.mixed("Mul", b, alpha)
    return build(_name(build).title(), build.typed(a), addend)


@translates(*(overload for name in _COMPARISONS for overload in _overloads(name)))
def _compare(build: Builder, a: Value, b: Value | float) -> str:
    dtype = torch.result_type(
        *(torch.empty([1] * len(x.shape), dtype=x.dtype) if isinstance(x, Value) else x for x in (a, b))
    )
    result = build(_COMPARISONS[_name(build)], build.typed(a, dtype), build.typed(b, dtype))
    return build("Not", result) if _name(build) == "ne" else result


@translates(aten.div.Tensor_mode, aten.div.Scalar_mode, *_overloads("remainder"))
def _divide_integers(build: Builder, a: Value, b: Value | int, rounding_mode: str | None = "floor") -> str:
    require(not build.result.dtype.is_floating_point and rounding_mode == "floor")
    remainder = build.mixed("Mod", a, b)
    if _name(build) == "remainder":
        return remainder
    # Div rounds towards zero, which is one too high where the two kinds of remainder differ.
    quotient = build.mixed("Div", a, b)
    is_floor = build("Equal", remainder, build("Mod", build.typed(a), build.typed(b), fmod=1))
    return build("Where", is_floor, quotient, build("Sub", quotient, build.typed(1)))


@translates(aten.clamp.default, aten.hardtanh.default)
def _clamp(build: Builder, x: Value, *bounds: float | None) -> str:
    bounds += (-1, 1)[len(bounds) :] if _name(build) == "hardtanh" else ()
    return build("Clip", *(None if item is None else build.typed(item) for item in (x, *bounds)))


TRANSLATIONS |= {
    aten.rsqrt.default: lambda build, x: build("Reciprocal", build.mixed("Sqrt", x)),
    aten.silu_backward.default: lambda build, gradient, x: build("anylane.SwishGradient", gradient, x),
    aten.where.self: lambda build, condition, a, b: build("Where", condition, build.typed(a), build.typed(b)),
    aten.leaky_relu.default: lambda build, x, slope=0.01: build("LeakyRelu", x, alpha=float(slope)),
    aten.gelu.default: lambda build, x, approximate="none": build("Gelu", x, approximate=approximate),
    aten.full_like.default: lambda build, x, value, **_: build("Expand", build.typed(value), x.shape),
    aten.new_empty_strided.default: lambda build, _x, shape, _strides, **_: build("Expand", build.typed(0), shape),
    aten.copy.default: lambda build, x, source, *_: build("Expand", build.typed(source), x.shape),
}

# ---- Arrangement ----


@translates(aten.view.default, aten._unsafe_view.default, aten.unsqueeze.default, aten.squeeze.dim, aten.squeeze.dims)
def _reshape(build: Builder, x: Value, _sizes: object) -> str:
    return build.reshape(x, build.result.shape)


@translates(aten.as_strided.default)
def _restride(build: Builder, x: Value, *_layout: object) -> str:
    """Only where the elements keep their order, as when PyTorch marks a pooled image as channels-last."""
    old, new = build.node.all_input_nodes[0].meta["val"], build.result
    require(old.is_contiguous() and new.is_contiguous())
    require((old.numel(), old.storage_offset()) == (new.numel(), new.storage_offset()))
    return build.reshape(x, new.shape)


@translates(aten.as_strided_scatter.default)
def _restride_gradient(
    build: Builder, x: Value, part: Value, shape: Sizes, strides: Sizes, offset: int | None = None
) -> str:
    is_in_order = torch.empty_strided(shape, strides, device="meta").is_contiguous() and build.result.is_contiguous()
    require(is_in_order and math.prod(shape) == math.prod(x.shape) and not offset)
    return build.reshape(part, x.shape)


@translates(aten.slice.Tensor)
def _slice(
    build: Builder, x: Value, axis: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> str:
    return build.slice(x, axis, *slice(start, end, step).indices(x.shape[axis]))


@translates(aten.split_with_sizes.default)
def _split(build: Builder, x: Value, sizes: Sizes, axis: int = 0) -> tuple[str, ...]:
    return build.several(len(sizes), "Split", x, sizes, axis=axis)


@translates(aten.cat.default)
def _concatenate(build: Builder, parts: Sequence[Value], axis: int = 0) -> str:
    return build(
        "Concat",
        *(build.typed(part) for part in parts if part.shape != (0,) or len(build.result.shape) == 1),
        axis=axis,
    )


@translates(aten.slice_scatter.default)
def _replace_slice(
    build: Builder,
    x: Value,
    part: Value,
    axis: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> str:
    require(step == 1)
    start, _, _ = slice(start, end).indices(x.shape[axis])
    before, after = build.slice(x, axis, 0, start), build.slice(x, axis, start + part.shape[axis], x.shape[axis])
    return build("Concat", before, build.typed(part), after, axis=axis)


@translates(aten.constant_pad_nd.default)
def _pad(build: Builder, x: Value, margins: Sizes, value: float = 0) -> str:
    axes = [-1 - i for i in range(len(margins) // 2)]
    return build("Pad", x, [*margins[::2], *margins[1::2]], build.typed(value), axes)


@translates(aten.repeat.default)
def _repeat(build: Builder, x: Value, counts: Sizes) -> str:
    require(len(counts) < MAX_RANK)  # It takes a spare axis.
    return build("Tile", build.reshape(x, [1] * (len(counts) - len(x.shape)) + list(x.shape)), counts)


TRANSLATIONS |= {
    aten.permute.default: lambda build, x, order: build("Transpose", x, perm=[axis % len(order) for axis in order]),
    aten.expand.default: lambda build, x, _sizes, **_: build("Expand", x, tuple(build.result.shape)),
    aten.flip.default: lambda build, x, axes: build(
        "Slice", _with_axes(x), [-1] * len(axes), [-(2**62)] * len(axes), axes, [-1] * len(axes)
    ),
    aten.select.int: lambda build, x, axis, index: build("Gather", x, index, axis=axis),
    aten.index_select.default: lambda build, x, axis, indices: build(
        "Gather", _with_axes(x), build.reshape(_unwrapped(build, indices, x.shape[axis]), [-1]), axis=axis
    ),
    aten.embedding.default: lambda build, table, indices, *_: build(
        "Gather", table, _unwrapped(build, indices, table.shape[0])
    ),
    aten.gather.default: lambda build, x, axis, indices, **_: build(
        "GatherElements", _with_axes(x), _unwrapped(build, _with_axes(indices), x.shape[axis]), axis=axis
    ),
}

# ---- Indexing by rows and columns, which is what PyTorch makes of upsampling ----


def _upsampling_factors(size: Sizes, indices: Sequence[Value | None]) -> list[int] | None:
    """For indices that repeat each row and each column a whole number of times."""
    factors = []
    for length, index in zip(size[2:], indices[2:], strict=True):
        if index is None or index.known is None or index.known.numel() % length:
            return None
        factors.append(index.known.numel() // length)
        if not torch.equal(index.known.flatten().long(), torch.arange(length).repeat_interleave(factors[-1])):
            return None
    return factors


def _require_rows_and_columns(x: Value, indices: Sequence[Any]) -> None:
    require(len(x.shape) == len(indices) == 4 and [index is None for index in indices] == [True, True, False, False])
    rows, columns = indices[2:]
    require(rows.dtype == columns.dtype == torch.int64 and rows.shape[1:] == (1,) and len(columns.shape) == 1)


@translates(aten.index.Tensor, aten._unsafe_index.Tensor)
def _index(build: Builder, x: Value, indices: Sequence[Any]) -> str:
    if all(index is None for index in indices[:-1]) and indices[-1].dtype == torch.int64:
        return build("Gather", x, indices[-1], axis=len(indices) - 1)
    _require_rows_and_columns(x, indices)
    if _upsampling_factors(x.shape, indices):
        sizes = tuple(build.result.shape)
        return build("Resize", x, None, None, sizes, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    return build("Gather", build("Gather", x, build.reshape(indices[2], [-1]), axis=2), indices[3], axis=3)


@translates(aten.index_put.default, aten._unsafe_index_put.default)
def _index_add(build: Builder, x: Value, indices: Sequence[Any], addends: Value, accumulate: bool = False) -> str:
    require(accumulate and x.dtype.is_floating_point)
    if len(indices) == 1 and indices[0].dtype == torch.int64:
        updates = build("Expand", addends, indices[0].shape + x.shape[1:])
        return build("ScatterND", x, build("Unsqueeze", indices[0], [-1]), updates, reduction="add")
    _require_rows_and_columns(x, indices)
    shape = [*x.shape[:2], indices[2].shape[0], indices[3].shape[0]]
    sums = build("Expand", addends, shape)
    if factors := _upsampling_factors(x.shape, indices):
        means = build("AveragePool", sums, kernel_shape=factors, strides=factors)
        sums = build("Mul", means, build.typed(math.prod(factors)))
    else:
        for axis in 2, 3:
            places = build("Expand", indices[axis], shape)
            shape[axis] = x.shape[axis]
            sums = build(
                "ScatterElements", build("Expand", build.typed(0), shape), places, sums, axis=axis, reduction="add"
            )
    return sums if x.known is not None and not x.known.any() else build("Add", x, sums)


# ---- Reductions and normalizations ----

_REDUCTIONS = {"sum": "ReduceSum", "mean": "ReduceMean", "amax": "ReduceMax", "amin": "ReduceMin"}


@translates(aten.sum.dim_IntList, aten.mean.dim, aten.mean.default, aten.amax.default, aten.amin.default)
def _reduce(build: Builder, x: Value, axes: Sizes | None = None, keep: bool = False, **_dtype: object) -> str:
    return build(_REDUCTIONS[_name(build)], build.typed(x), axes if axes and x.shape else None, keepdims=keep)


@translates(aten.max.dim, aten.min.dim)
def _extreme(build: Builder, x: Value, axis: int, keep: bool = False) -> tuple[str, str]:
    require(x.shape)
    kind = _name(build).title()
    return build(f"Reduce{kind}", x, [axis], keepdims=keep), build(f"Arg{kind}", x, axis=axis, keepdims=keep)


@translates(aten.topk.default)
def _top(
    build: Builder, x: Value, count: int, axis: int = -1, largest: bool = True, _sorted: bool = True
) -> tuple[str, ...]:
    require(0 < len(x.shape) < MAX_RANK)  # It takes a spare axis.
    return build.several(2, "TopK", x, [count], axis=axis, largest=largest)


@translates(aten.scatter.src, aten.scatter_add.default)
def _scatter(build: Builder, x: Value, axis: int, indices: Value, updates: Value) -> str:
    require(x.shape and indices.shape and indices.shape == updates.shape)
    places = _unwrapped(build, indices, x.shape[axis])
    return build("ScatterElements", x, places, updates, axis=axis, reduction="add" if "add" in _name(build) else None)


@translates(aten.var_mean.correction)
def _moments(
    build: Builder, x: Value, axes: Sizes | None = None, correction: float | None = None, keepdim: bool = False
) -> tuple[str, str]:
    require(x.shape and all(x.shape))
    rank = len(x.shape)
    axes = sorted(axis % rank for axis in axes or range(rank))
    if rank > 1 and axes == [0, *range(2, rank)]:
        mean, variance = build.several(2, "anylane.ChannelMoments", x)
    else:
        mean = build("ReduceMean", x, axes)
        variance = build("ReduceMean", build("Pow", build("Sub", x, mean), 2), axes)
    count = math.prod(x.shape[axis] for axis in axes)
    freedom = count - (1 if correction is None else correction)
    require(freedom > 0)
    variance = build("Mul", variance, build.typed(count / freedom, x.dtype))
    return build.reshape(variance, build.result[0].shape), build.reshape(mean, build.result[0].shape)


def _or_filled(build: Builder, value: Value | None, number: float, like: Value) -> str:
    return value or build("Expand", build.typed(number, like.dtype), like.shape)


@translates(aten._native_batch_norm_legit_no_training.default)
def _batch_norm(
    build: Builder,
    x: Value,
    scale: Value | None,
    shift: Value | None,
    mean: Value,
    variance: Value,
    _momentum: float,
    epsilon: float,
) -> tuple[str, None, None]:
    affine = _or_filled(build, scale, 1, mean), _or_filled(build, shift, 0, mean)
    return build("BatchNormalization", x, *affine, mean, variance, epsilon=float(epsilon)), None, None


@translates(aten.native_batch_norm_backward.default)
def _batch_norm_gradient(build: Builder, gradient: Value, x: Value, scale: Value | None, *rest: Any) -> tuple[str, ...]:
    require(x.dtype == torch.float32 and all(x.shape))
    mean, inverse_deviation = rest[2:4]
    scale_or_ones = _or_filled(build, scale, 1, mean)
    return build.several(3, "anylane.BatchNormalizationGradient", gradient, x, scale_or_ones, mean, inverse_deviation)


@translates(aten.any.dim)
def _any(build: Builder, x: Value, axis: int, keep: bool = False) -> str:
    """Of bytes, the result is a byte."""
    found = build("ReduceMax", build.typed(_with_axes(x), torch.bool), [axis], keepdims=keep)
    return build("Cast", found, to=DTYPES[build.result.dtype])


TRANSLATIONS |= {
    aten._softmax.default: lambda build, x, axis, _: build("Softmax", build.typed(_with_axes(x)), axis=axis),
    aten._log_softmax.default: lambda build, x, axis, _: build("LogSoftmax", build.typed(_with_axes(x)), axis=axis),
    aten.cumsum.default: lambda build, x, axis, **_: build("CumSum", build.typed(_with_axes(x)), axis),
}

# ---- Products and windows ----


def _window(rank: int, strides: Sizes, pads: Sizes, dilations: Sizes) -> dict[str, Any]:
    """A list of one number stands for all the axes."""
    strides, pads, dilations = (list(sizes) * (rank // len(sizes)) for sizes in (strides, pads, dilations))
    return {"strides": strides, "pads": pads * 2, "dilations": dilations}


def _convolve_transposed(
    build: Builder, x: str, size: Sizes, weights: Value, bias: Value | None, wanted: Sizes, window: dict[str, Any]
) -> str:
    axes = zip(
        size[2:], weights.shape[2:], wanted[2:], window["strides"], window["pads"], window["dilations"], strict=False
    )
    extra = [
        out - ((length - 1) * stride + (taps - 1) * dilation + 1 - 2 * pad)
        for length, taps, out, stride, pad, dilation in axes
    ]
    return build("ConvTranspose", x, weights, bias, output_padding=extra, **window)


@translates(aten.convolution.default)
def _convolve(build: Builder, x: Value, weights: Value, bias: Value | None, *settings: Any) -> str:
    require(x.dtype.is_floating_point)
    strides, pads, dilations, transposed, _, groups = settings
    window = _window(len(x.shape) - 2, strides, pads, dilations) | {"group": groups}
    if transposed:
        return _convolve_transposed(build, x, x.shape, weights, bias, build.result.shape, window)
    return build("Conv", x, weights, bias, **window)


@translates(aten.convolution_backward.default)
def _convolve_gradient(
    build: Builder, gradient: Value, x: Value, weights: Value, *settings: Any
) -> tuple[str, str, str]:
    _, strides, pads, dilations, transposed, _, groups, _ = settings
    window = _window(len(x.shape) - 2, strides, pads, dilations) | {"group": groups}
    require(len(x.shape) <= 4 and all(x.shape))
    narrow, wide = (x, gradient) if transposed else (gradient, x)
    # A transposed convolution's output may be padded by more than its stride, with pixels that meet no weight.
    require(
        not transposed or all(extra < stride for extra, stride in zip(settings[5], window["strides"], strict=False))
    )
    # Half may hold neither the mean nor the count.
    mean = build("anylane.ChannelMoments", build.typed(gradient, torch.float32))
    total = build("Mul", mean, build.typed(math.prod(gradient.shape) // gradient.shape[1], torch.float32))
    return (
        build("Conv", gradient, weights, **window)
        if transposed
        else _convolve_transposed(build, gradient, gradient.shape, weights, None, x.shape, window),
        build("anylane.ConvWeightGradient", narrow, wide, kernel_shape=weights.shape[2:], **window),
        build("Cast", total, to=DTYPES[x.dtype]),
    )


def _pool_window(
    x: Value, size: Sizes, strides: Sizes = (), pads: Sizes = (0,), dilations: Sizes = (1,), ceil: bool = False
) -> dict[str, Any]:
    require(len(x.shape) == 4 and x.dtype.is_floating_point)
    return _window(2, strides or size, pads, dilations) | {
        "kernel_shape": list(size) * (2 // len(size)),
        "ceil_mode": ceil,
    }


@translates(aten.avg_pool2d.default)
def _average_pool(
    build: Builder,
    x: Value,
    size: Sizes,
    strides: Sizes = (),
    pads: Sizes = (0,),
    ceil: bool = False,
    count_pads: bool = True,
    divisor: int | None = None,
) -> str:
    require(divisor is None)
    return build("AveragePool", x, count_include_pad=count_pads, **_pool_window(x, size, strides, pads, (1,), ceil))


@translates(aten.avg_pool2d_backward.default)
def _average_pool_gradient(build: Builder, gradient: Value, x: Value, *settings: Any) -> str:
    size, strides, pads, ceil, count_pads, divisor = settings
    require(not ceil and (count_pads or not any(pads)))
    window = _pool_window(x, size, strides, pads) | {"group": x.shape[1]}
    taps = window.pop("kernel_shape")
    del window["ceil_mode"]
    shares = torch.tensor(1 / (divisor or math.prod(taps)), dtype=x.dtype).expand(x.shape[1], 1, *taps)
    return _convolve_transposed(build, gradient, gradient.shape, build.constant(shares), None, x.shape, window)


@translates(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool2d_backward.default)
def _adaptive_pool(build: Builder, first: Value, second: Any) -> str:
    is_gradient = isinstance(second, Value)
    large, small = (second.shape, first.shape) if is_gradient else (first.shape, build.result.shape)
    require(large[-2] % small[-2] == 0 and large[-1] % small[-1] == 0)
    size = [large[-2] // small[-2], large[-1] // small[-1]]
    if is_gradient:
        return _average_pool_gradient(build, first, second, size, size, [0], False, True, None)
    return _average_pool(build, first, size)


TRANSLATIONS |= {
    aten.mm.default: lambda build, a, b: build("MatMul", a, b),
    aten.bmm.default: lambda build, a, b: build("MatMul", a, b),
    aten.addmm.default: lambda build, bias, a, b, beta=1, alpha=1: build(
        "Gemm", a, b, bias if beta else None, alpha=float(alpha), beta=float(beta)
    ),
    aten.max_pool2d_with_indices.default: lambda build, x, *window: (
        build("MaxPool", x, **_pool_window(x, *window)),
        None,
    ),
    aten.max_pool2d_with_indices_backward.default: lambda build, gradient, x, *window: build(
        "anylane.MaxPoolGradient", gradient, x, **_pool_window(x, *window[:-1])
    ),
}
