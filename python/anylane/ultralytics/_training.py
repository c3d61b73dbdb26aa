"""Puts Anylane behind ultralytics' train, through the torch.compile backend."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from ultralytics.engine.model import Model
from ultralytics.nn.tasks import BaseModel
from ultralytics.utils import DEFAULT_CFG, LOGGER

from .._devices import Device, shared_context
from .._native import Error
from ._inference import vulkan_device

_THEIR_TRAIN = Model.train
# Validation has a few shapes of batch for each of the averaged network and the best one.
_TRACE_LIMIT = 256


@contextmanager
def networks_on_anylane(options: dict[str, object]) -> Iterator[Callable[[], None]]:
    """The class is changed, not the networks, so their copies follow and checkpoints hold nothing of Anylane's.

    Gives a function that warns if no network has come this way yet.
    """
    from ..torch import FallbackWarning, backend  # Dynamo takes seconds to import, and predicting does without it.

    theirs: Callable[..., object] | None = getattr(BaseModel, "_predict_once", None)
    if theirs is None:
        raise Error("this version of ultralytics lacks a hook that Anylane needs: BaseModel._predict_once")
    compiled = torch.compile(theirs, backend=backend, dynamic=False, options=options)
    is_reached = False

    def warn_unless_reached() -> None:
        if not is_reached:
            message = "this network has its own predict method, or forward hooks, so PyTorch runs it on the CPU"
            warnings.warn(message, FallbackWarning, stacklevel=1)

    def predict_once(network: Any, images: torch.Tensor, *rest: object, **named: object) -> object:  # noqa: ANN401
        nonlocal is_reached
        # Hooks are how operations are counted, on a small picture.
        if any(rest) or any(named.values()) or any(layer._forward_hooks for layer in network.modules()):
            return theirs(network, images, *rest, **named)
        is_reached = True
        head = network.model[-1]
        if not isinstance(strides := getattr(head, "stride", None), torch.Tensor) or network.training:
            return compiled(network, images)
        # So that the anchors are constants of the trace, whatever shape came before.
        head.stride, head.shape = strides.tolist(), None
        try:
            return compiled(network, images)
        finally:
            head.stride = strides

    BaseModel._predict_once = predict_once
    try:
        with torch._dynamo.config.patch(recompile_limit=_TRACE_LIMIT):
            yield warn_unless_reached
    finally:
        BaseModel._predict_once = theirs
        torch._dynamo.reset_code(theirs.__code__)


def train(model: Model, device: str | Device | None = "auto", **arguments: Any) -> Any:  # noqa: ANN401
    """As `model.train(**arguments)`, with the network on one of Anylane's devices in training and in validation.

    `amp=True` chooses mixed precision.
    """
    context = shared_context(device)
    is_mixed = arguments.get("amp", False) not in (False, "fp32")
    options: dict[str, object] = {"device": context.device, "precision": "fp16" if is_mixed else None}
    started: list[Callable[[], None]] = []

    def keep_workers(trainer: Any) -> None:  # noqa: ANN401
        """They are turned off for a trainer that believes its network to be on the CPU."""
        if context.device.kind in ("discrete", "integrated"):
            trainer.args.workers = arguments.get("workers", DEFAULT_CFG.workers)

    def start(_trainer: object) -> None:
        """Not sooner, because networks are also run as they are built and logged."""
        if not started:
            LOGGER.info(f"Anylane runs the network on {context.device.name}: {context.reason}")
            started.append(stack.enter_context(networks_on_anylane(options)))

    callbacks: dict[str, Callable[[Any], None]] = {
        "on_pretrain_routine_start": keep_workers,
        "on_train_batch_start": start,
        "on_train_batch_end": lambda _trainer: started[0](),
    }
    with ExitStack() as stack:
        for event, callback in callbacks.items():
            model.add_callback(event, callback)
            stack.callback(model.callbacks[event].remove, callback)
        return _THEIR_TRAIN(model, **arguments | {"device": "cpu", "amp": False})


@functools.wraps(_THEIR_TRAIN)
def _train_anywhere(model: Model, trainer: object = None, **arguments: Any) -> Any:  # noqa: ANN401
    if name := vulkan_device(arguments.get("device")):
        return train(model, **arguments | {"device": name, "trainer": trainer})
    return _THEIR_TRAIN(model, trainer, **arguments)


def enable() -> None:
    Model.train = _train_anywhere


def disable() -> None:
    Model.train = _THEIR_TRAIN
