"""The comparison that the benchmark and these tests rest on can fail."""

import numpy as np
import pytest

from bench.compare import Mismatch, relative_l2, require_close, require_sensitive
from bench.report import geometric_means
from bench.suite import NETWORKS, yolo_layout
from bench.timing import Measurement

LAYOUT = yolo_layout("yolov8n")


def detections(seed):
    values = np.random.default_rng(seed).random((1, 84, 100))
    values[:, :4] *= 640
    values[:, 4:] *= 1e-3
    return values


def test_lost_scores_fail_though_the_whole_is_close():
    expected, actual = detections(1), detections(1)
    actual[:, 4:] = 0
    assert relative_l2(actual, expected) < 1e-4
    with pytest.raises(Mismatch, match=r"^scores off by 1\.0e\+00"):
        require_close([actual], [expected], 1e-4, LAYOUT)


@pytest.mark.parametrize("actual", [[np.array([1, np.nan])], [np.array([1, np.inf])], [np.ones((1, 2))], []])
def test_non_finite_or_misshapen_results_fail(actual):
    with pytest.raises(Mismatch):
        require_close(actual, [np.ones(2)], 1e-2)


def test_a_part_that_ignores_the_input_is_refused():
    expected, other = detections(1), detections(2)
    assert require_sensitive([other], [expected], 1e-2, LAYOUT) > 0.5
    other[:, :4] = expected[:, :4] * 1.05
    with pytest.raises(Mismatch, match="only boxes"):
        require_sensitive([other], [expected], 1e-2, LAYOUT)


def test_ranked_detections_may_swap_but_not_change():
    layout, expected = yolo_layout("yolo26n"), np.random.default_rng(1).random((1, 20, 6)) * [640, 640, 640, 640, 1, 80]
    actual = expected[:, [1, 0, *range(2, 20)]]
    assert require_close([actual], [expected], 1e-4, layout) == 0
    actual[0, 0, 4] += 0.01
    with pytest.raises(Mismatch, match="scores"):
        require_close([actual], [expected], 1e-4, layout)


def test_a_wrong_result_earns_no_speedup():
    rows = {
        NETWORKS["vgg16"]: {"anylane": Measurement([1.0]), "ncnn": Measurement([2.0])},
        NETWORKS["unet"]: {"anylane": Measurement([1.0]), "ncnn": Measurement([8.0])},
        NETWORKS["esrgan"]: {"anylane": Measurement([1.0], mismatch="wrong"), "ncnn": Measurement([1000.0])},
    }
    assert geometric_means(rows) == {"ncnn": (pytest.approx(4.0), 2)}
