"""Puts Anylane behind ultralytics' predict, track and val."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import ultralytics  # Before PyTorch, whose number of threads it sets.

# isort: split
import torch

from .._model import Model, load
from .._native import Error
from ._export import export_network, head_settings
from ._stages import candidates, normalise

try:
    from ultralytics.engine import predictor, validator
    from ultralytics.models import yolo
    from ultralytics.nn.autobackend import AutoBackend
    from ultralytics.nn.backends.base import BaseBackend
    from ultralytics.nn.backends.pytorch import PyTorchBackend
    from ultralytics.utils import LOGGER

    # Their table of backends is private, and may change with any release.
    _BACKENDS = AutoBackend._BACKEND_MAP
    _THEIR_BACKENDS = {name: _BACKENDS[name] for name in ("onnx", "pt")}
    _THEIR_SELECTORS = {module: module.select_device for module in (predictor, validator)}
    _their_preprocess = predictor.BasePredictor.preprocess
    # These use the input only for its shape, and the output only for the boxes over the threshold.
    _PLAIN_PREDICTORS = (
        yolo.detect.DetectionPredictor,
        yolo.segment.SegmentationPredictor,
        yolo.pose.PosePredictor,
        yolo.obb.OBBPredictor,
    )
    _read_metadata = BaseBackend.read_metadata
except (ImportError, AttributeError, KeyError) as cause:
    raise Error(f"ultralytics {ultralytics.__version__} lacks a hook that Anylane needs: {cause}") from cause

_HOST = torch.device("cpu")
# By the time that a backend is made, a device that was left open has become the CPU or CUDA.
_device_was_left_open = contextvars.ContextVar("device_was_left_open", default=False)


def vulkan_device(device: object) -> str | None:
    """Anylane's name for "vulkan", "vulkan:N" or "vulkan:part of a name", and None for any other device."""
    kind, _, which = str(device).partition(":")
    if kind != "vulkan":
        return None
    return str(device) if which.isdigit() else which or "gpu"


class _Backend(BaseBackend):  # type: ignore[misc]
    """To ultralytics it is on the CPU and in FP32, which is how the pictures and results travel."""

    # For the next run: the number of classes if there are other rows too, and the score that a box needs.
    wanted: tuple[int | None, float] | None = None

    def __init__(self, weight: object, device: str, fp16: bool, **options: object) -> None:
        self._device, self._half = device, fp16
        super().__init__(weight, _HOST, False, **options)

    def _load(self, source: Path | bytes) -> Model:
        model = load(source, self._device, "fp16" if self._half else None)
        LOGGER.info(f"Anylane runs the network on {model.device.name}: {model.device_reason}")
        return model

    def _run(self, model: Model, images: torch.Tensor) -> list[Any]:
        array, first, wanted = images.numpy(force=True), model.outputs[0].name, self.wanted
        self.wanted = None
        if array.dtype == np.uint8:
            operand: object = normalise(array.transpose(0, 2, 3, 1), model)
        else:
            operand = np.asarray(array, model.inputs[0].dtype)
        results = model.run(operand, on_device=[first] if wanted else [])
        if wanted:
            results[first] = candidates(results[first], *wanted)
        return [result.astype(np.float32) if result.dtype == np.float16 else result for result in results.values()]

    def reasons_for_pytorch(self, options: dict[str, object]) -> list[str]:
        return []


class _OnnxBackend(_Backend):
    def load_model(self, weight: str | Path) -> None:
        self.model = self._load(Path(weight))
        # For a file that has no metadata.
        self.imgsz = list((self.model.inputs[0].shape or [None] * 4)[2:])
        self.dynamic = None in self.imgsz
        self.apply_metadata(_read_metadata(weight))

    def forward(self, images: torch.Tensor) -> list[Any]:
        return self._run(self.model, images)


class _CheckpointBackend(_Backend, PyTorchBackend):  # type: ignore[misc]
    """Keeps the PyTorch module, whose head ultralytics goes on adjusting, and runs an export of it."""

    def __init__(self, weight: object, device: str, fp16: bool, **options: object) -> None:
        super().__init__(weight, device, fp16, **options)
        self._exports: dict[object, Model] = {}
        self._has_warned = False

    def forward(self, images: torch.Tensor, **options: object) -> object:
        if reasons := self.reasons_for_pytorch(options):
            if not self._has_warned:
                LOGGER.warning(f"Anylane leaves this network to PyTorch on the CPU, because of {', '.join(reasons)}")
            self._has_warned = True
            return super().forward(images, **options)
        settings = head_settings(self.model, images)
        if settings not in self._exports:
            self._exports[settings] = self._load(export_network(self.model, images, settings))
        return self._run(self._exports[settings], images)

    def reasons_for_pytorch(self, options: dict[str, object]) -> list[str]:
        if not self.base_model:
            return ["its class"]
        reasons = [name for name, value in options.items() if value is not None and value is not False]
        # Trackers that identify objects by the network's features, and heat maps, read them through such hooks.
        head = self.model.model[-1]
        return [*reasons, "a hook on its head"] if head._forward_pre_hooks or head._forward_hooks else reasons


def _onnx_backend(weight: str | Path, device: object, fp16: bool = False, **options: object) -> object:
    name = "auto" if _device_was_left_open.get() else "cpu" if str(device) == "cpu" else vulkan_device(device)
    _device_was_left_open.set(False)
    return _OnnxBackend(weight, name, fp16) if name else _THEIR_BACKENDS["onnx"](weight, device, fp16, **options)


def _checkpoint_backend(weight: object, device: object, fp16: bool = False, **options: object) -> object:
    name = vulkan_device(device)
    _device_was_left_open.set(False)
    if name:
        return _CheckpointBackend(weight, name, fp16, **options)
    return _THEIR_BACKENDS["pt"](weight, device, fp16, **options)


def _preprocess(self: Any, pictures: Any) -> Any:  # noqa: ANN401
    """Leaves the pictures in 8 bits and in BGR order, for the backend to convert on the device."""
    backend = getattr(self.model, "backend", None)
    options = {name: getattr(self.args, name) for name in ("augment", "embed", "visualize")}
    if (
        type(self) not in _PLAIN_PREDICTORS
        or not isinstance(backend, _Backend)
        or backend.reasons_for_pytorch(options)
        or isinstance(pictures, torch.Tensor)
        or any(picture.dtype != np.uint8 or picture.shape[2:] != (3,) for picture in pictures)
    ):
        return _their_preprocess(self, pictures)
    is_split = backend.metadata.get("dynamic") is False and len(pictures) > backend.batch
    if not backend.end2end and not is_split:  # The parts of a batch must come back with one shape.
        backend.wanted = None if self.args.task == "detect" else len(backend.names), self.args.conf
    boxed = self.pre_transform(pictures)
    return torch.from_numpy(np.stack(boxed)).permute(0, 3, 1, 2)


def _noting_request(select: Callable[..., object]) -> Callable[..., object]:
    def select_device(device: object = "", *arguments: object, **options: object) -> object:
        _device_was_left_open.set(device is None or device == "")
        return select(device, *arguments, **options)

    return select_device


def enable() -> None:
    _BACKENDS.update(onnx=_onnx_backend, pt=_checkpoint_backend)
    predictor.BasePredictor.preprocess = _preprocess
    for module, select in _THEIR_SELECTORS.items():
        module.select_device = _noting_request(select)


def disable() -> None:
    _BACKENDS.update(_THEIR_BACKENDS)
    predictor.BasePredictor.preprocess = _their_preprocess
    for module, select in _THEIR_SELECTORS.items():
        module.select_device = select
