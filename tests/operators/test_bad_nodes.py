"""A node that is wrong is refused with a message that names it and the cause."""

import contextlib
import dataclasses

import anylane
import numpy as np
import pytest
from operators.cases import BLOCK, CASES, IMAGE, OWN_CASES
from operators.single_node import Fixed, fixed, node, reals

WEIGHTS = reals(2, 4, 3, 3)
HIGHEST = 2**63 - 1

BAD_NODES = [
    (node("Add", BLOCK, reals(4)), "do not broadcast"),
    (node("Cast", BLOCK), '"to" is missing'),
    (node("LeakyRelu", BLOCK, alpha=1), '"alpha" must be a float'),
    (node("Reshape", BLOCK, [-1, -1]), "only one dimension may be -1"),
    (node("Reshape", BLOCK, [2**40, 2**40]), "too large"),
    (node("Reshape", BLOCK, [7, -1]), "cannot reshape"),
    (node("Reshape", BLOCK, [1] * 8 + [60]), "rank 9"),
    (node("Transpose", BLOCK, perm=[0, 1, 1]), "listed twice"),
    (node("Squeeze", BLOCK, [1]), "does not have size 1"),
    (node("Slice", BLOCK, [0], [1], [0], [0]), "step is 0"),
    (node("Split", BLOCK, [1, 1], outputs=2), "2 given, 3 needed"),
    (node("Tile", BLOCK, [1, HIGHEST, 1]), "not a possible size"),
    (node("Pad", BLOCK, [0, 0, -9, 0, 0, 0]), "padded size is -4"),
    (node("Pad", BLOCK, [0] * 6, mode="mirror"), "constant|reflect|edge|wrap"),
    (node("Gather", BLOCK, [3]), "index is 3 and must be from -3 to 2"),
    (node("Range", 0, 5, 0), "delta is 0"),
    (node("Softmax", BLOCK, axis=3), "axis 3 is out of range"),
    (node("TopK", BLOCK, [6], outputs=2), "k is 6"),
    (node("DepthToSpace", IMAGE, blocksize=0), "blocksize is 0"),
    (node("Conv", IMAGE, WEIGHTS, strides=[0, 1]), "strides is 0"),
    (node("Conv", IMAGE, WEIGHTS, group=0), "group is 0"),
    (node("Conv", IMAGE, WEIGHTS, pads=[1, 1]), "pads: 2 given, 4 needed"),
    (node("Conv", IMAGE, WEIGHTS, dilations=[5, 1]), "window of 11 does not fit"),
    (node("Conv", IMAGE, WEIGHTS, reals(3)), "must have shape [2]"),
    (node("ConvTranspose", IMAGE, reals(4, 1, 1, 1), strides=[999, 999]), "phases are over the limit"),
    (node("MaxPool", IMAGE), '"kernel_shape" is missing'),
    (node("Resize", IMAGE, None, fixed([1, 1, np.nan, 1])), "scale of nan"),
    (node("Einsum", BLOCK, equation="ab->a"), "2 given, 3 needed"),
    (node("Einsum", BLOCK, equation="abc->d"), "no input has"),
    (node("RNN", reals(5000, 1, 1), reals(1, 1, 1), reals(1, 1, 1)), "time steps are over the limit"),
    (node("SplitToSequence", BLOCK, [1, 2]), "different shapes"),
]


@pytest.mark.parametrize(("case", "cause"), BAD_NODES, ids=[repr(case) for case, _ in BAD_NODES])
def test_names_the_node_and_the_cause(case, cause):
    with pytest.raises(anylane.Error) as error:
        case.run()
    assert f"({case.operator})" in str(error.value)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    "case",
    [
        node("Gather", BLOCK, np.int64([0, 3])),
        node("GatherND", BLOCK, np.int64([[0, 4]])),
        node("ScatterND", BLOCK, np.int64([[1, -5]]), reals(1, 5)),
        node("RoiAlign", IMAGE, reals(1, 4), np.int64([2]), sampling_ratio=1),
    ],
    ids=repr,
)
def test_reports_an_index_that_only_a_run_shows_to_be_bad(case, device):
    with pytest.raises(anylane.Error, match="index"):
        case.run(device)


EXTREMES = {int: [-HIGHEST - 1, -2, 0, 5, 2**41, HIGHEST], float: [-1.0, 0.0, 1e30, np.nan], str: ["", "?"]}


def damaged_attributes(value):
    if not isinstance(value, list):
        return [*EXTREMES[type(value)], [1]]
    return [[], value[1:], value * 5, *([*value[:-1], extreme] for extreme in EXTREMES[type(value[-1])])]


def damaged_arrays(array):
    yield array[None]
    yield np.ones((), array.dtype)
    yield array.astype(np.int64 if array.dtype.kind == "f" else np.float32) if np.isfinite(array).all() else array
    for axis in range(array.ndim):
        yield np.delete(array, slice(None), axis)
        yield np.delete(array, slice(1), axis)
    if 0 < array.size <= 8 and array.dtype in (np.int64, np.float32):
        for extreme in EXTREMES[int if array.dtype == np.int64 else float]:
            yield np.append(array.flat[:-1], array.dtype.type(extreme)).reshape(array.shape)


def damaged_nodes(case):
    yield dataclasses.replace(case, output_count=case.output_count + 1)
    for key, value in case.attributes.items():
        yield dataclasses.replace(case, attributes={k: v for k, v in case.attributes.items() if k != key})
        for damaged in damaged_attributes(value):
            yield dataclasses.replace(case, attributes={**case.attributes, key: damaged})
    for i, value in enumerate(case.inputs):
        if value is not None:
            arrays = map(Fixed, damaged_arrays(value.array)) if isinstance(value, Fixed) else damaged_arrays(value)
            for damaged in [None, *arrays]:
                yield dataclasses.replace(case, inputs=(*case.inputs[:i], damaged, *case.inputs[i + 1 :]))


@pytest.mark.parametrize("case", CASES + OWN_CASES, ids=repr)
def test_survives_damage_to_any_one_part(case):
    """Each damaged node runs or raises Error; a crash or a hang fails. Afterwards the sound one still runs the same."""
    before = case.run()
    for damaged in damaged_nodes(case):
        with contextlib.suppress(anylane.Error):
            damaged.run()
    np.testing.assert_equal(case.run(), before)
