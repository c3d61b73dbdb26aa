"""Anylane as an execution provider of ONNX Runtime, which keeps the nodes that Anylane lacks."""

from __future__ import annotations

import os
import sys
import threading
from pathlib import Path

import onnxruntime

from ._arguments import Precision
from ._devices import Device
from ._native import Error

__all__ = ["PROVIDER", "add_provider", "library_path", "register", "session"]

PROVIDER = "AnylaneExecutionProvider"
_registering = threading.Lock()


def library_path() -> Path:
    """The plugin, which lies beside Anylane's own library, in a wheel or in a build folder."""
    name = "anylane_onnxruntime.dll" if sys.platform == "win32" else "libanylane_onnxruntime.so"
    package = Path(__file__).parent
    build = package.parent.parent
    for folder in (package, build / "bin") if sys.platform == "win32" else (package / "lib", build / "lib"):
        if (folder / name).exists():
            return folder / name
    raise Error("this build of Anylane has no ONNX Runtime provider")


def register() -> list[onnxruntime.OrtEpDevice]:
    """Makes `PROVIDER` known to ONNX Runtime, once, and gives the entry of `get_ep_devices` that stands for it."""

    def entries() -> list[onnxruntime.OrtEpDevice]:
        return [entry for entry in onnxruntime.get_ep_devices() if entry.ep_name == PROVIDER]

    if not hasattr(onnxruntime, "get_ep_devices"):
        raise Error(f"Anylane needs ONNX Runtime 1.24 or later, not {onnxruntime.__version__}")
    with _registering:
        if not entries():
            onnxruntime.register_execution_provider_library(PROVIDER, str(library_path()))
    return entries()


def add_provider(
    options: onnxruntime.SessionOptions,
    device: str | Device = "auto",
    precision: Precision | None = None,
    threads: int | None = None,
) -> None:
    """Makes the sessions with these options run on Anylane. The other arguments are those of `anylane.load`."""
    chosen = {"device": device.id if isinstance(device, Device) else device, "precision": precision, "threads": threads}
    options.add_provider_for_devices(register(), {key: str(value) for key, value in chosen.items() if value})


def session(
    model: str | os.PathLike[str] | bytes,
    device: str | Device = "auto",
    precision: Precision | None = None,
    threads: int | None = None,
    options: onnxruntime.SessionOptions | None = None,
) -> onnxruntime.InferenceSession:
    """An `InferenceSession` on Anylane. It raises where ONNX Runtime would start again on its own CPU provider."""
    options = options or onnxruntime.SessionOptions()
    add_provider(options, device, precision, threads)
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)
