"""Pickling, worker processes, the GIL and Ctrl-C."""

import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading

import anylane
import numpy as np
import pytest
from tiny_models import CONVOLUTION, MEAN_COLOUR, model, random, reference

X = random(1, 3, 6, 6)
PRELUDE = """
import multiprocessing, os, pickle, sys, warnings
import anylane, numpy as np
x, expected = np.load("x.npy"), np.load("y.npy")
def is_right(results):
    return np.allclose(results["y"], expected, atol=1e-5)
"""


@pytest.fixture
def script(tmp_path):
    """Runs statements in a fresh interpreter that has "model.onnx", its input and its result; gives what they print."""
    (tmp_path / "model.onnx").write_bytes(CONVOLUTION)
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", reference(CONVOLUTION, X))

    def run(body, *arguments):
        main = textwrap.indent(textwrap.dedent(body), "    ")
        (tmp_path / "main.py").write_text(f'{PRELUDE}\nif __name__ == "__main__":{main}')
        command = [sys.executable, "main.py", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    return run


def as_another_process_would(make):
    """The original is gone before the unpickling, which would otherwise find it."""
    return pickle.loads(pickle.dumps(make()))


def test_every_kind_of_source_pickles(tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_bytes(CONVOLUTION)
    monkeypatch.chdir(tmp_path)
    content = bytearray(CONVOLUTION)
    graph = anylane.Graph()
    graph.output(graph.node("Add", graph.input("x", None), 2.0, outputs="y"))
    models = [anylane.load(source, "cpu", outputs=iter(["y"])) for source in ("model.onnx", content, graph)]
    content.clear()
    graph.node("Neg", "x", outputs="y")
    monkeypatch.chdir("/")
    pickles = [pickle.dumps(loaded) for loaded in models]
    assert pickle.loads(pickles[0]) is models[0]
    del models
    for pickled, expected in zip(pickles, [reference(CONVOLUTION, X)] * 2 + [X + 2], strict=True):
        np.testing.assert_allclose(pickle.loads(pickled).run(X)["y"], expected, atol=1e-5)


def test_jobs_and_tensors_pickle(device):
    classify = as_another_process_would(lambda: anylane.Classifier(MEAN_COLOUR, device, top=1, preset="unit"))
    assert [found.name for found in classify(np.full((8, 8, 3), (255, 0, 0), np.uint8))] == ["red"]
    tensor = as_another_process_would(lambda: anylane.Tensor(X, device))
    assert tensor.device == classify.device
    np.testing.assert_array_equal(tensor.numpy(), X)


def test_a_missing_file_is_reported_by_the_first_use(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(CONVOLUTION)
    loaded = as_another_process_would(lambda: anylane.load(path, "cpu"))
    path.unlink()
    with pytest.raises(anylane.Error, match=r"model\.onnx"):
        loaded.run(X)
    path.write_bytes(CONVOLUTION)
    assert loaded.run(X)["y"].shape == (1, 4, 6, 6)


@pytest.mark.parametrize(("method", "device"), [("spawn", "cpu"), ("spawn", "llvmpipe"), ("fork", "cpu")])
def test_workers_run_a_model(script, method, device):
    body = """
        model = anylane.load("model.onnx", sys.argv[2], threads=2)
        model.run(x)
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            print([is_right(results) for results in pool.map(model.run, [x] * 3)], is_right(model.run(x)))
    """
    assert script(body, method, device) == ["[True, True, True] True"]


def test_a_gpu_after_a_fork_is_a_clear_error(script):
    body = """
        model = anylane.load("model.onnx", "llvmpipe")
        tensor, session, on_cpu = anylane.Tensor(x, "llvmpipe"), model.session(x), anylane.load("model.onnx")
        model.run(x)
        if os.fork() == 0:
            for use in (lambda: model.run(x), tensor.numpy, session.run, lambda: anylane.load("model.onnx", "gpu")):
                try:
                    use()
                except anylane.Error as error:
                    print("not survive a fork" in str(error))
            print(is_right(on_cpu.run(x)), is_right(anylane.load("model.onnx").run(x)))
            sys.stdout.flush()
            os._exit(0)
        print(os.wait()[1])
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                pool.map(model.run, [x])
            except anylane.Error as error:
                print("not survive a fork" in str(error), is_right(model.run(tensor)))
    """
    assert script(body) == [*["True"] * 4, "True True", "0", "True True"]


@pytest.mark.plain_build("before GCC 14, a fork can leave AddressSanitizer's allocator locked")
def test_a_fork_among_running_threads(script):
    body = """
        import itertools, threading
        model = anylane.load("model.onnx", "cpu")
        def compile_for_ever():
            for side in itertools.cycle(range(8, 60)):
                model.run(np.zeros((1, 3, side, side), np.float32))
        threading.Thread(target=compile_for_ever, daemon=True).start()
        for _ in range(20):
            if os.fork() == 0:
                os._exit(not is_right(model.run(x)))
            print(os.wait()[1])
    """
    assert script(body) == ["0"] * 20


def test_one_device_is_opened_once():
    first, second = (anylane.load(CONVOLUTION, name) for name in ("llvmpipe", "LLVM"))
    target = anylane.Tensor.empty((1, 4, 6, 6), device="vulkan:0")
    for loaded in (first, second):  # Only a tensor of the model's own context can be written into.
        target.write(np.zeros(target.shape, np.float32))
        loaded.run(X, into={"y": target})
        np.testing.assert_allclose(target.numpy(), reference(CONVOLUTION, X), atol=1e-5)


def chain_of_products(count):
    """Minutes of work for a large input, in steps of moderate length."""
    nodes = "\n".join(f"v{step + 1} = MatMul(v{step}, v0)" for step in range(count))
    return model(f"(float[n,n] v0) => (float[n,n] v{count}) {{ {nodes} }}")


ENDLESS_LOOP = model(
    """(float[n,n] x, int64 count) => (float[n,n] y) {
        y = Loop(count, , x) <body = step (int64 i, bool going, float[n,n] a) => (bool still, float[n,n] b) {
            still = Identity(going)
            b = MatMul(a, x)
        }>
    }"""
)


def assert_interrupted_inside(call):
    """Another thread can send the signal only if the call has let go of the GIL. An interrupted call writes nothing."""
    sender = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    sender.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        sender.cancel()


def test_ctrl_c_stops_a_long_run(device):
    loaded = anylane.load(chain_of_products(4000), device)
    large, result = np.eye(768, dtype=np.float32), np.full((768, 768), 7, np.float32)
    assert_interrupted_inside(lambda: loaded.run(large, into={"v4000": result}))
    assert (result == 7).all()
    np.testing.assert_array_equal(loaded.run([[-1]])["v4000"], [[-1]])


def test_ctrl_c_stops_a_loop(device):
    loaded = anylane.load(ENDLESS_LOOP, device)
    x, result = -np.eye(256, dtype=np.float32), np.full((256, 256), 7, np.float32)
    assert_interrupted_inside(lambda: loaded.run({"x": x, "count": 10**6}, into={"y": result}))
    assert (result == 7).all()
    np.testing.assert_array_equal(loaded.run({"x": x, "count": 3})["y"], -x)


def test_a_handler_that_returns_lets_the_run_finish():
    loaded, calls = anylane.load(chain_of_products(300), "cpu"), []
    previous = signal.signal(signal.SIGALRM, lambda *_: calls.append(1))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        result = loaded.run(-np.eye(400, dtype=np.float32))["v300"]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert calls
    np.testing.assert_array_equal(result, -np.eye(400))
