"""What lies past the limits in docs/reliability.md is refused by name, and long before memory or patience runs out."""

import os
import resource
import struct
import subprocess
import zlib

import numpy as np
import pytest
import tiny_models
from formats.files import constant, field, node, placeholder

MEMORY_CAP = 1_000_000_000
# Only to stop a hang. A case takes about a second at most.
PROCESSOR_SECONDS = 60
# AddressSanitizer reserves terabytes of addresses, so under it only single allocations are capped.
SANITIZED = "LD_PRELOAD" in os.environ
SETTINGS = os.environ | {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:max_allocation_size_mb=500"}


def model(body, shape="1,1,1,1", **constants):
    arrays = {name: np.asarray(value) for name, value in constants.items()}
    return tiny_models.model(f"(float[{shape}] x) => (y) {{ {body} }}", **arrays)


def repeated(line, count, total="y"):
    """The sum of `count` results of the line, in which # stands for the result's number."""
    lines = "\n".join(line.replace("#", str(number)) for number in range(count))
    return f"{lines}\n {total} = Sum({', '.join(f'r{number}' for number in range(count))})"


def doubling_functions(depth, leaf):
    functions = [f'<domain: "other", opset_import: ["": 19]> F0 (a) => (b) {{ {leaf} }}']
    for level in range(1, depth):
        body = f"c = other.F{level - 1}(a)\n b = other.F{level - 1}(c)"
        functions.append(f'<domain: "other", opset_import: ["": 19, "other": 1]> F{level} (a) => (b) {{ {body} }}')
    return tiny_models.model(f"(float[1] x) => (y) {{ y = other.F{depth - 1}(x) }}\n" + "\n".join(functions))


def endless_loop(body):
    ports = "(int64 i, bool going, float[n] a) => (bool going, float[m] b)"
    return model(f'y = Loop<body = body {ports} {{ {body} }}>("", "", x)', "1")


LONG_CHAIN = "\n".join(f"{'b' if i == 999 else f't{i + 1}'} = Neg({f't{i}' if i else 'a'})" for i in range(1000))
MODELS = {
    "nodes": (lambda: b"\x08\x08" + field(7, field(1, b"") * 20_000_000), "over 500000 nodes"),
    "nodes in TensorFlow": (lambda: field(1, field(1, b"n")) * 500_001, "over 500000 nodes"),
    "nodes by inlining": (lambda: doubling_functions(12, LONG_CHAIN), "over 500000 nodes"),
    "calls": (lambda: doubling_functions(40, "b = Neg(a)"), "more than 100000 calls"),
    "rank": (lambda: model("y = Expand(x, s)", s=[1] * 9), "rank 9 is over the limit"),
    "elements": (lambda: model("y = Expand(x, s)", s=[2**21, 2**20]), "too large"),
    "one long table": (lambda: model("y = Resize(x, , , s)", s=[1, 1, 1, 10**9]), "over the limit"),
    "two tables": (lambda: model("y = Resize(x, , , s)", s=[1, 1, 6 * 10**7, 2]), "far more memory"),
    "a vast result": (lambda: model("y = Resize(x, , , s)", s=[1, 1, 10**5, 10**5]), "memory"),
    "many tables": (
        lambda: model(repeated("r# = Range(zero, end, one)", 500), zero=0, one=1, end=2**20),
        "far more memory",
    ),
    "unrolling": (
        lambda: model(repeated("r# = RNN(x, w, w)", 200), "4096,1,1", w=np.ones((1, 1, 1), "f")),
        "far more memory",
    ),
    "operations": (lambda: model("v = Expand(x, s)\n y = MatMul(v, v)", s=[2**19, 2**19]), "over 1e+16 operations"),
    "folding": (
        lambda: model(
            f"v = ConstantOfShape(s)\n {repeated('r# = ReduceMax(v)', 100, 'z')}\n y = Reshape(z, s)", s=[2**30]
        ),
        "cannot reshape",
    ),
    "iterations": (lambda: endless_loop("b = Identity(a)"), "over 1048576 iterations"),
    "a loop that grows": (lambda: endless_loop("b = Concat<axis = 0>(a, a)"), "memory"),
    "a repeated value": (
        lambda: (placeholder(shape=[1]) + constant("s", [2**20, 2**20]) + node("y", "BroadcastTo", "x", "s")).encode(),
        "memory",
    ),
}


def png_chunk(content):
    return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))


def png_header(side):
    header = png_chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT" + zlib.compress(bytes(99)))


PICTURES = {
    "pfm": (b"PF\n20000 20000\n-1\n" + bytes(12), "cut short"),
    "png": (png_header(100_000), "100000 by 100000 pixels"),
}


def assert_refused_under_caps(folder, arguments, message):
    def set_caps():
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))

    command = ["anylane", *arguments, "--device", "cpu", "--threads", "1"]
    result = subprocess.run(
        command, cwd=folder, env=SETTINGS, preexec_fn=set_caps, capture_output=True, text=True, check=False
    )
    assert result.returncode == 1, result.stderr
    assert message in result.stderr


@pytest.mark.parametrize("name", MODELS)
def test_model_past_a_limit(name, tmp_path):
    make, message = MODELS[name]
    (tmp_path / "model").write_bytes(make())
    assert_refused_under_caps(tmp_path, ["bench", "model"], message)


@pytest.mark.parametrize("name", PICTURES)
def test_picture_past_a_limit(name, tmp_path):
    content, message = PICTURES[name]
    (tmp_path / "picture").write_bytes(content)
    (tmp_path / "model").write_bytes(tiny_models.MEAN_COLOUR)
    assert_refused_under_caps(tmp_path, ["classify", "model", "picture"], message)
