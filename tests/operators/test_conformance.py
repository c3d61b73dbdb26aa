"""The cases that come with the onnx package, and what docs/operators.md says of them."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from anylane import onnx_backend
from operators.conformance import DATA, Outcome, cases_in, compare, run_case

ROOT = Path(__file__).resolve().parents[2]
MANUAL = (ROOT / "docs" / "operators.md").read_text()
NODE_CASES = cases_in(DATA / "node")
PYTORCH_CASES = cases_in(DATA / "pytorch-converted") + cases_in(DATA / "pytorch-operator")


def table_under(heading):
    section = MANUAL.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")][1:]


REFUSED = [text.replace("\\|", "|") for names, _ in table_under("Conformance") for text in re.findall("`(.*?)`", names)]


def is_listed_as_refused(case):
    return any(re.search(pattern, case.name) for pattern in REFUSED)


def test_the_manual_lists_the_operator_table():
    rows = re.findall(r"^(MICROSOFT_)?OPERATOR\((\w+)", (ROOT / "src/graph/operators.def").read_text(), re.MULTILINE)
    listed = [("microsoft" in family, name) for family, names in table_under("Supported") for name in names.split(", ")]
    assert sorted(listed) == sorted((bool(domain), name) for domain, name in rows)


def test_the_manual_counts_the_node_cases():
    passing = sum(not is_listed_as_refused(case) for case in NODE_CASES)
    assert f"Of the {len(NODE_CASES):,} node tests in onnx 1.22, {passing:,} pass" in MANUAL


@pytest.mark.parametrize("case", NODE_CASES + PYTORCH_CASES, ids=lambda case: case.name)
def test_passes_unless_listed_as_refused(case, device):
    outcome, message = run_case(case, device)
    if is_listed_as_refused(case):
        assert outcome == Outcome.REFUSED
        assert "not supported" in message
    elif device == "cpu" or "float64" not in message:
        assert outcome == Outcome.PASSED, message


@pytest.mark.parametrize("path", sorted((DATA / "light").glob("*.onnx")), ids=lambda path: path.stem)
def test_light_model(path):
    prepared = onnx_backend.prepare(onnx.load(path), "CPU")
    (image,) = prepared.model.inputs
    size = np.prod(image.shape)
    (actual,) = prepared.run([(np.arange(size).reshape(image.shape) / size).astype(np.float32)])
    compare(actual, onnx.numpy_helper.to_array(onnx.load_tensor(path.with_name(f"{path.stem}_output_0.pb"))))


def test_backend_runs_a_node_and_names_its_outputs():
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    outputs = onnx_backend.run_node(node, [np.float32([1, 5]), np.float32(2)])
    assert outputs["y"].tolist() == outputs[0].tolist() == [1, 2]


def test_backend_knows_what_it_can_run():
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("no such device")
    assert not onnx_backend.is_compatible(onnx.load(DATA / "node" / "test_bernoulli" / "model.onnx"))
