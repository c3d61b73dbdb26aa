"""Anylane and its peers behind one interface. Each is imported only in the process that times it."""

import fcntl
import importlib.util
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.compare import Array, Outputs
from bench.suite import Network


@dataclass(frozen=True)
class Task:
    network: Network
    folder: Path
    device: str  # as Anylane names it
    precision: str
    threads: int
    tune: bool = False

    @property
    def model(self) -> str:
        return str(self.network.model_path(self.folder))

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def half(self) -> bool:
        return self.precision == "fp16"


@dataclass(frozen=True)
class Loaded:
    run: Callable[[], Any]  # What is timed. It returns once the work is done.
    outputs: Callable[[Any], Outputs] = list  # from what `run` returned


def open_anylane(task: Task, array: Array) -> tuple[Any, dict[str, Array]]:
    import anylane

    model = anylane.load(task.model, task.device, "fp16" if task.half else None, task.threads)
    inputs = {model.inputs[0].name: array}
    if task.tune:
        model.session(inputs).tune()
    return model, inputs


def load_anylane(task: Task, array: Array) -> Loaded:
    model, inputs = open_anylane(task, array)
    return Loaded(lambda: model.run(inputs), lambda results: list(results.values()))


def load_anylane_resident(task: Task, array: Array) -> Loaded:
    model, inputs = open_anylane(task, array)
    session = model.session(inputs)

    def outputs(_: None) -> Outputs:
        if session.info().overflowed:
            raise RuntimeError("half precision overflowed, so this would time FP32")
        return list(session.outputs().values())

    return Loaded(session.run, outputs)


def load_onnxruntime(task: Task, array: Array) -> Loaded:
    from bench.reference import oracle

    session = oracle(Path(task.model), task.threads)
    return Loaded(lambda: session.run(None, {"input": array}))


def load_provider(task: Task, array: Array) -> Loaded:
    import anylane.onnxruntime

    session = anylane.onnxruntime.session(task.model, task.device, "fp16" if task.half else None, task.threads)
    return Loaded(lambda: session.run(None, {"input": array}))


def load_webgpu(task: Task, array: Array) -> Loaded:
    import onnx
    import onnxruntime
    import onnxruntime_ep_webgpu as webgpu
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == webgpu.get_ep_name()]
    if not devices:
        raise RuntimeError("WebGPU found no device")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_provider_for_devices(devices[:1], {})
    model = onnx.load(task.model)
    if task.half:  # The provider computes in the types that the file declares.
        model = convert_float_to_float16(model, min_positive_val=1e-7, keep_io_types=True)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    return Loaded(lambda: session.run(None, {"input": array}))


def load_openvino(task: Task, array: Array) -> Loaded:
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": task.threads, "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(task.model, "CPU", options).create_infer_request()
    return Loaded(lambda: request.infer([array], share_inputs=True, share_outputs=True).to_tuple())


def load_opencv(task: Task, array: Array) -> Loaded:
    import cv2

    cv2.setNumThreads(task.threads)
    net = cv2.dnn.readNetFromONNX(task.model)
    names = net.getUnconnectedOutLayersNames()

    def run() -> Outputs:
        net.setInput(array)
        return list(net.forward(names))

    return Loaded(run)


def convert_for_ncnn(task: Task) -> None:
    stem = Path(task.model).resolve().with_suffix(".ncnn")
    if Path(f"{stem}.param").exists():
        return
    package = importlib.util.find_spec("pnnx")  # Importing it would bring in PyTorch, which its program does not need.
    if package is None or package.origin is None:
        raise RuntimeError("pnnx is not installed")
    with tempfile.TemporaryDirectory(dir=task.folder.resolve()) as scratch:
        Path(scratch, "model.onnx").symlink_to(Path(task.model).resolve())
        command = [str(Path(package.origin).with_name("pnnx")), "model.onnx", "fp16=0"]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        for suffix in ("bin", "param"):
            Path(scratch, f"model.ncnn.{suffix}").replace(f"{stem}.{suffix}")


def load_ncnn(task: Task, array: Array) -> Loaded:
    import ncnn

    if task.on_gpu and ncnn.get_gpu_count() == 0:
        raise RuntimeError("ncnn found no Vulkan device")
    net = ncnn.Net()
    net.opt.num_threads = task.threads
    net.opt.use_vulkan_compute = task.on_gpu
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = task.half
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    stem = Path(task.model).with_suffix(".ncnn")
    if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
        raise RuntimeError("ncnn refused the converted model")
    names = sorted(net.output_names())
    array = array.astype(np.int32) if array.dtype == np.int64 else array

    def run() -> list[Any]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(array, batch_index=0).clone())
            results = [extractor.extract(name) for name in names]
        if any(status for status, _ in results):
            raise RuntimeError("ncnn could not run the model")
        return results

    return Loaded(run, lambda results: [np.array(result.numpy(batch_index=0)) for _, result in results])


def open_torch(task: Task, array: Array) -> tuple[Any, Any, Callable[[], None]]:
    """The module with batch norm folded, its input, and the call that waits for the device."""
    import torch

    from bench.architectures import build, fold_batch_norm

    device = torch.device("cuda" if task.on_gpu else "cpu")
    if task.on_gpu and not torch.cuda.is_available():
        raise RuntimeError("this PyTorch has no GPU")
    torch.set_num_threads(min(task.threads, 4) if task.on_gpu else task.threads)
    module, tensor = build(task.network.architecture, task.network.shape), torch.from_numpy(array)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    fold_batch_norm(module, tensor.shape)
    dtype = torch.float16 if task.half else torch.float32
    module = module.to(device, dtype, memory_format=torch.channels_last)
    tensor = tensor.to(device, dtype, memory_format=torch.channels_last) if array.ndim == 4 else tensor.to(device)
    wait = torch.cuda.synchronize if task.on_gpu else lambda: None
    with (task.folder / "autotune.lock").open("w") as lock:  # cuDNN times its kernels now, so peers take turns.
        fcntl.flock(lock, fcntl.LOCK_EX)
        module(tensor)
        wait()
    return module, tensor, wait


def waited(launch: Callable[[], Any], wait: Callable[[], None]) -> Loaded:
    from bench.export import as_arrays

    def run() -> Any:  # noqa: ANN401
        result = launch()
        wait()
        return result

    return Loaded(run, as_arrays)


def load_torch(task: Task, array: Array) -> Loaded:
    module, tensor, wait = open_torch(task, array)
    return waited(lambda: module(tensor), wait)


def load_torch_compiled(task: Task, array: Array) -> Loaded:
    import torch
    import torch._inductor.config

    module, tensor, wait = open_torch(task, array)
    torch._inductor.config.freezing = True
    compiled = torch.compile(module, dynamic=False)
    for _ in range(3):
        compiled(tensor)
    wait()
    if not task.on_gpu:
        return waited(lambda: compiled(tensor), wait)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compiled(tensor)

    def replay() -> Any:  # noqa: ANN401
        graph.replay()
        return result

    replay.__dict__["captured"] = compiled, tensor  # The graph holds their addresses, but no reference.
    return waited(replay, wait)


@dataclass(frozen=True)
class Runtime:
    package: str
    load: Callable[[Task, Array], Loaded]
    resident: bool = False  # Its tensors stay on the device; the others go from host array to host array.
    convert: Callable[[Task], None] | None = None  # done once, and not counted as loading

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None


RUNTIMES = {
    "anylane": Runtime("anylane", load_anylane),
    "anylane-resident": Runtime("anylane", load_anylane_resident, resident=True),
    "onnxruntime": Runtime("onnxruntime", load_onnxruntime),
    "provider": Runtime("anylane.onnxruntime", load_provider),
    "openvino": Runtime("openvino", load_openvino),
    "opencv": Runtime("cv2", load_opencv),
    "ncnn": Runtime("ncnn", load_ncnn, convert=convert_for_ncnn),
    "webgpu": Runtime("onnxruntime_ep_webgpu", load_webgpu),
    "torch": Runtime("torch", load_torch, resident=True),
    "torch-compiled": Runtime("torch", load_torch_compiled, resident=True),
}
PEERS = [name for name, runtime in RUNTIMES.items() if runtime.package != "anylane"]
DEFAULT_PEERS = {"cpu": ["onnxruntime", "openvino", "ncnn", "opencv"], "gpu": ["torch", "ncnn", "webgpu"]}


def counterpart(peer: str) -> str:
    """The way of running Anylane that is like for like with a peer."""
    return "anylane-resident" if RUNTIMES[peer].resident else "anylane"
