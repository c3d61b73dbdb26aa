"""The networks that are timed, and at which sizes."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.compare import WHOLE, Array, Layout, Outputs, detector_layout
from bench.seeded import CHECKED_SEED, Shape, sample

CACHE = Path(__file__).resolve().parent.parent / "build" / "models"

YOLO_HEADS = {  # what follows the box and the scores
    "": [],
    "seg": [("mask coefficients", 32)],
    "pose": [("keypoints", 51)],
    "obb": [("angles", 1)],
}


def yolo_layout(name: str) -> Layout:
    """For a name such as yolov8n-seg."""
    head = name.partition("-")[2]
    if head == "cls":
        return WHOLE
    extra = YOLO_HEADS[head]
    classes = 1 if name.startswith("yolov8") and head == "pose" else 80
    if name.startswith(("yolov10", "yolo26")):
        return detector_layout(
            ("boxes", 4), ("scores", 1), ("classes", 1), *extra, axis=2, prototypes=head == "seg", ranked=True
        )
    return detector_layout(("boxes", 4), ("scores", classes), *extra, prototypes=head == "seg")


@dataclass(frozen=True)
class Network:
    name: str
    architecture: str  # source/name, as bench.architectures reads it
    shape: Shape
    small_shape: Shape = ()  # for a software GPU
    exporter: str = "torchscript"

    @property
    def layout(self) -> Layout:
        source, _, name = self.architecture.partition("/")
        return yolo_layout(name) if source == "ultralytics" else WHOLE

    def small(self) -> "Network":
        return replace(self, shape=self.small_shape)

    def sample(self, seed: int = CHECKED_SEED) -> Array:
        array = sample(self.shape, seed)
        return np.ascontiguousarray(array.transpose(0, 2, 3, 1)) if self.exporter.endswith("nhwc") else array

    def model_path(self, folder: Path) -> Path:
        return folder / f"{self.name}.{'pb' if self.exporter.startswith('frozen') else 'onnx'}"

    def reference_path(self, folder: Path, seed: int = CHECKED_SEED) -> Path:
        return folder / f"{self.name}.{seed}.npz"

    def save_reference(self, folder: Path, outputs: Outputs, seed: int = CHECKED_SEED) -> None:
        partial = folder / f"{self.name}.partial.npz"
        np.savez(partial, *outputs)
        partial.replace(self.reference_path(folder, seed))

    def load_reference(self, folder: Path, seed: int = CHECKED_SEED) -> Outputs:
        with np.load(self.reference_path(folder, seed)) as archive:
            return list(archive.values())


NETWORKS = {
    network.name: network
    for network in (
        Network("resnet50", "torchvision/resnet50", (1, 3, 224, 224), (1, 3, 64, 64)),
        Network("resnet50-b32", "torchvision/resnet50", (32, 3, 224, 224), (3, 3, 64, 64)),
        Network("mobilenet-v2", "torchvision/mobilenet_v2", (1, 3, 224, 224), (1, 3, 96, 96)),
        Network("inception-v3", "torchvision/inception_v3", (1, 3, 299, 299), (1, 3, 107, 107)),
        Network("vgg16", "torchvision/vgg16", (1, 3, 224, 224), (1, 3, 64, 64)),
        Network("yolov8n", "ultralytics/yolov8n", (1, 3, 640, 640), (1, 3, 96, 128)),
        Network("yolo11s", "ultralytics/yolo11s", (1, 3, 640, 640), (1, 3, 96, 128)),
        Network("unet", "own/unet", (1, 9, 1088, 1920), (1, 9, 48, 80)),
        Network("unet-cpu", "own/unet", (1, 9, 352, 640), (1, 9, 32, 48)),
        Network("esrgan", "own/esrgan", (1, 3, 540, 960), (1, 3, 27, 36)),
        Network("esrgan-cpu", "own/esrgan", (1, 3, 128, 128), (1, 3, 16, 16)),
        Network("efficientnet-b0", "torchvision/efficientnet_b0", (1, 3, 224, 224), (1, 3, 96, 96)),
        Network("vit-b16", "timm/vit_base_patch16_224", (1, 3, 224, 224), (1, 3, 64, 64)),
        Network("yolov8m", "ultralytics/yolov8m", (1, 3, 640, 640), (1, 3, 64, 96)),
        Network("yolov8n-seg-b8", "ultralytics/yolov8n-seg", (8, 3, 384, 640), (2, 3, 64, 96)),
        Network("upscale-fast", "own/radeon_fast", (1, 3, 719, 1277), (1, 3, 29, 43)),
        Network("upscale-esrgan", "own/radeon_esrgan", (1, 3, 719, 1277), (1, 3, 29, 43)),
        Network("minilm", "transformers/minilm", (1, 128), (1, 19)),
        Network("resnet50-b8", "torchvision/resnet50", (8, 3, 224, 224), (2, 3, 64, 64)),
        Network("resnet50-odd", "torchvision/resnet50", (1, 3, 237, 311), (1, 3, 61, 75)),
        Network("upscale-odd", "own/radeon_fast", (1, 3, 179, 317), (1, 3, 17, 31)),
        Network("one-node", "own/relu", (1, 3, 4, 4), (1, 3, 4, 4)),
    )
}

# Kernels are tuned on "suite". "untuned" shows whether that carries over to other networks and sizes.
GROUPS = {
    ("gpu", "suite"): "resnet50 resnet50-b32 mobilenet-v2 inception-v3 vgg16 yolov8n yolo11s unet esrgan",
    ("cpu", "suite"): "resnet50 mobilenet-v2 inception-v3 vgg16 yolov8n yolo11s unet-cpu esrgan-cpu",
    ("gpu", "untuned"): "efficientnet-b0 vit-b16 yolov8m yolov8n-seg-b8 upscale-fast upscale-esrgan",
    ("cpu", "untuned"): "efficientnet-b0 vit-b16 minilm resnet50-b8 resnet50-odd upscale-odd one-node",
}


def select(names: list[str], kind: str) -> list[Network]:
    """Takes names of networks, names of groups, and timm/NAME. Raises KeyError for any other."""
    chosen = dict.fromkeys(row for name in names for row in GROUPS.get((kind, name), name).split())
    return [
        Network(name.removeprefix("timm/"), name, (1, 3, 224, 224), (1, 3, 64, 64))
        if name.startswith("timm/")
        else NETWORKS[name]
        for name in chosen
    ]
