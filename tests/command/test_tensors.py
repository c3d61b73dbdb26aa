"""The subcommands that work on tensors, and the usage that all of them share."""

import json
import subprocess
from pathlib import Path

import anylane
import numpy as np
import onnx
import pytest
from tiny_models import CONVOLUTION, filters, model, random, reference

X = random(1, 3, 6, 5)
COMMANDS = "devices run bench profile tune inspect verify classify detect upscale denoise"


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "model.onnx").write_bytes(CONVOLUTION)
    np.save(tmp_path / "x.npy", X)
    X.tofile(tmp_path / "x.bin")


@pytest.mark.parametrize("name", COMMANDS.split())
def test_common_options_are_everywhere(command, name):
    assert f"  {name} " in command("--help").stdout
    text = command(name, "--help").stdout
    assert all(option in text for option in ("--device", "--precision", "--threads", "--json", "-o, --output"))


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "Usage"),
        ("walk", 2, 'no command "walk"'),
        ("run", 2, "needs a model"),
        ("run model.onnx extra", 2, '"extra"'),
        ("run model.onnx --runs 3", 2, "no option --runs"),
        ("run model.onnx -x", 2, "no option -x"),
        ("run model.onnx --input", 2, "needs a value"),
        ("run model.onnx --precision fp8", 2, "fp16|fp32"),
        ("bench model.onnx --runs 1.5", 2, "an integer"),
        ("bench model.onnx --threads 0", 2, "from 1"),
        ("bench model.onnx --shape 1x3xfoo", 2, "is not a shape"),
        ("upscale model.onnx x.png", 2, "needs -o"),
        ("run missing.onnx", 1, "missing.onnx"),
        ("run x.npy", 1, "x.npy"),
        ("run model.onnx", 1, "--input x=FILE"),
        ("run model.onnx -i missing.npy", 1, "missing.npy: No such file"),
        ("run model.onnx -i z=x.npy", 1, '"z"'),
        ("run model.onnx -i x.npy -i x=x.npy", 1, "twice"),
        ("run model.onnx -i model.onnx", 1, "not a .npy file"),
        ("run model.onnx -i x.bin", 1, "needs --shape"),
        ("run model.onnx -i x.bin --shape 1x3x6x6", 1, "holds 360 bytes"),
        ("run model.onnx -i x.npy --device gpu", 1, "GPU"),
        ("run model.onnx -i x.npy --device vulkan:9", 1, "vulkan:9"),
        ("run model.onnx -i x.npy -o x.npy", 1, "Not a directory"),
        ("run model.onnx -i x.npy --tensor x -o .", 1, "would replace an input"),
        ("bench model.onnx", 1, "needs --shape"),
        ("bench model.onnx --shape 1x4x6x6", 1, '"x"'),
        ("bench model.onnx -i x.npy --runs 1 -o model.onnx", 1, "would replace an input"),
        ("inspect model.onnx -o folder/", 1, "must name a file"),
        ("inspect model.onnx --weight nothing", 1, 'no constant named "nothing"'),
    ],
)
def test_failures_say_why_and_change_nothing(command, tmp_path, line, status, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command(*line.split(), status=status)
    assert message in result.stderr
    assert result.stderr.count("anylane: ") <= 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_output_goes_through_a_link(command, tmp_path):
    (tmp_path / "link").symlink_to("x.bin")
    command("inspect", "model.onnx", "-o", "link")
    assert (tmp_path / "link").is_symlink() and "2 layers" in (tmp_path / "x.bin").read_text()
    (tmp_path / "input").symlink_to("model.onnx")
    assert "would replace an input" in command("inspect", "model.onnx", "-o", "input", status=1).stderr


@pytest.mark.parametrize("line", ["run -i x.npy --raw -o .", "inspect -o y.bin"])
def test_external_data_is_an_input_too(command, tmp_path, line):
    options = {"save_as_external_data": True, "location": "y.bin", "size_threshold": 0}
    onnx.save(onnx.load_from_string(CONVOLUTION), tmp_path / "split.onnx", **options)
    weights, (verb, *rest) = (tmp_path / "y.bin").read_bytes(), line.split()
    assert "would replace an input" in command(verb, "split.onnx", *rest, status=1).stderr
    assert (tmp_path / "y.bin").read_bytes() == weights


def test_devices_marks_the_chosen_one(command):
    assert "* cpu" in command("devices").stdout
    listed = json.loads(command("devices", "--json", "--device", "llvmpipe").stdout)
    assert [(device["id"], device["selected"]) for device in listed] == [("vulkan:0", True), ("cpu", False)]


def test_run_writes_each_output(command, tmp_path, device):
    result = command("run", "model.onnx", "--input", "x=x.npy", "-o", "a/b/", "--device", device, "--json")
    np.testing.assert_allclose(np.load(tmp_path / "a/b/y.npy"), reference(CONVOLUTION, X), atol=1e-5)
    assert json.loads(result.stdout)["outputs"][0]["shape"] == [1, 4, 6, 5]
    assert device in result.stderr


def test_run_with_raw_files_and_without_a_folder(command, tmp_path):
    command("run", "model.onnx", "-i", "x.bin", "--shape", "x=1x3x6x5", "--raw", "-o", "out")
    expected = reference(CONVOLUTION, X).ravel()
    np.testing.assert_allclose(np.fromfile(tmp_path / "out/y.bin", np.float32), expected, atol=1e-5)
    printed = command("run", "model.onnx", "-i", "x.npy").stdout.split()
    np.testing.assert_allclose([float(word) for word in printed[3:19]], expected[:16], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("float", np.asfortranarray(random(2, 3, 4))),
        ("float", random(3).astype(">f4")),
        ("float16", np.float16(1.5)),
        ("int64", np.array([2**62 + 1, -1])),
        ("bool", np.zeros((0, 2), bool)),
    ],
)
def test_npy_files_keep_their_values(command, tmp_path, name, array):
    shape = list(array.shape) or ""
    (tmp_path / "same.onnx").write_bytes(model(f"({name}{shape} x) => ({name}{shape} y) {{ y = Identity(x) }}"))
    np.save(tmp_path / "a=b.npy", array)
    command("run", "same.onnx", "-i", "a=b.npy", "-o", "out")
    np.testing.assert_array_equal(np.load(tmp_path / "out/y.npy"), array.astype(array.dtype.name), strict=True)


def test_damaged_npy_files_are_refused(command, tmp_path):
    whole = (tmp_path / "x.npy").read_bytes()
    shapes = [b"(-1, 3, 6,5)", b"(1, 3, 6, 5 ", b"(9e99,3,6,5)"]
    for content in [whole[:9], whole[:40], whole[:-1], whole.replace(b"<f4", b"<c8")] + [
        whole.replace(b"(1, 3, 6, 5)", shape) for shape in shapes
    ]:
        (tmp_path / "bad.npy").write_bytes(content)
        assert "bad.npy" in command("run", "model.onnx", "-i", "bad.npy", status=1).stderr


def test_names_from_a_model_stay_text(command, tmp_path):
    names = ["../escape", "a/b", "a_b", '\x1b[2J"\\']
    nodes = [onnx.helper.make_node("Neg", ["x"], [name], name) for name in names]
    infos = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, X.shape) for name in ["x", *names]]
    graph = onnx.helper.make_graph(nodes, "names", infos[:1], infos[1:])
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 19)]), tmp_path / "names.onnx")
    for line in ("run -o out", "profile --runs 1", "verify"):
        assert "\x1b" not in command(*line.split(), "names.onnx", "-i", "x.npy").stdout
    assert "\x1b" not in command("inspect", "names.onnx").stdout + command("inspect", "names.onnx", "--dot").stdout
    assert len(list((tmp_path / "out").glob("[!.]*.npy"))) == 4
    outputs = json.loads(command("run", "names.onnx", "-i", "x.npy", "--json").stdout)["outputs"]
    assert [output["name"] for output in outputs] == names


def test_bench_reports_times(command, tmp_path, device):
    result = command("bench", "model.onnx", "--shape", "1x3x8x8", "--runs", 7, "--json", "-d", device, "-o", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert (result.stdout, report["runs"]) == ("", 7)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]


def test_profile_lists_steps_and_writes_a_trace(command, tmp_path, device):
    arguments = ["profile", "model.onnx", "-i", "x.npy", "--runs", 2, "-d", device]
    steps = json.loads(command(*arguments, "--json", "--trace", "trace.json").stdout)["profile"]
    (convolution,) = (step for step in steps if step["primitive"] == "convolve")
    assert "convolve" in convolution["nodes"]
    assert convolution["operations"] == 2 * 27 * 4 * 30
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["args"]["kernel"] for event in events if event["ph"] == "X"] == [step["kernel"] for step in steps]
    assert convolution["kernel"] in command(*arguments).stdout


def test_tuning_leaves_results_right(command, tmp_path, device, monkeypatch):
    monkeypatch.setenv("ANYLANE_CACHE", str(tmp_path / "cache"))
    report = json.loads(command("tune", "model.onnx", "-i", "x.npy", "--runs", 2, "-d", device, "--json").stdout)
    assert report["changed_steps"] <= report["steps"]
    command("run", "model.onnx", "-i", "x.npy", "-d", device, "-o", "out")
    np.testing.assert_allclose(np.load(tmp_path / "out/y.npy"), reference(CONVOLUTION, X), atol=1e-5)


def test_inspect_shows_layers_and_weights(command, tmp_path):
    report = json.loads(command("inspect", "model.onnx", "--shape", "1x3x6x5", "--json").stdout)
    assert report["inputs"] == [{"name": "x", "dtype": "float32", "shape": [None, 3, None, None]}]
    assert (report["metadata"], report["problem"]) == ({"author": "nobody"}, None)
    layers = [(layer["operator"], layer["outputs"][0]["shape"], layer["parameters"]) for layer in report["layers"]]
    assert layers == [("Conv", [1, 4, 6, 5], 108), ("Relu", [1, 4, 6, 5], 0)]
    assert report["operations"] == 2 * 108 * 30
    assert "--shape x=SHAPE" in command("inspect", "model.onnx").stderr
    assert command("inspect", "model.onnx", "--dot").stdout.count("->") == 4
    command("inspect", "model.onnx", "--weight", "weights", "-o", "weights.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "weights.npy"), filters(4, 3))


def test_inspect_names_every_unsupported_node(command, tmp_path):
    (tmp_path / "odd.onnx").write_bytes(model("(float[2] x) => (float[2] y) { a = other.One(x)\n y = other.Two(a) }"))
    problem = json.loads(command("inspect", "odd.onnx", "--json").stdout)["problem"]
    assert "One" in problem and "Two" in problem


def test_verify_names_the_first_layer_that_differs(command, tmp_path):
    text = (
        "(float[1,32,6,6] x) => (float[1,32,6,6] y) { [exact] a = Neg(x)\n [rounded] b = Conv(a, w)\n y = Conv(b, w) }"
    )
    (tmp_path / "two.onnx").write_bytes(model(text, w=filters(32, 32, 1)))
    arguments = ["verify", "two.onnx", "--device", "llvmpipe", "--json"]
    report = json.loads(command(*arguments).stdout)
    assert (report["agrees"], report["layers_checked"]) == (True, 3)
    result = command(*arguments, "--precision", "fp16", "--tolerance", 1e-6, status=1)
    assert json.loads(result.stdout)["first_difference"]["name"] == "rounded"
    assert '"rounded" (Conv)' in result.stderr


def test_the_c_example_runs(tmp_path):
    example = Path(anylane.__file__).parents[2] / "examples" / "run_model"
    printed = subprocess.run([example, tmp_path / "model.onnx"], capture_output=True, text=True, check=True).stdout
    expected = reference(CONVOLUTION, np.ones((1, 3, 1, 1), np.float32)).ravel()
    np.testing.assert_allclose([float(line) for line in printed.split()], expected, atol=1e-5)
