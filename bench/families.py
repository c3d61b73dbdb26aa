"""Exports every family of networks that Anylane promises to run, and checks each against its source framework."""

import argparse
import fnmatch
import itertools
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

from bench.compare import TOLERANCES, Array, Mismatch, Outputs, require_close, require_sensitive
from bench.prepare import CORES, prepare
from bench.seeded import CHECKED_SEED, OTHER_SEED, Shape, feed, text_inputs
from bench.suite import CACHE, Network

TORCH = ("torchscript", "dynamo")
TENSORFLOW = ("frozen-nhwc", "tf2onnx-nhwc")
YOLO_HEADS = ("-seg", "-pose", "-obb", "-cls")


def square(side: int) -> Shape:
    return (1, 3, side, side)


FAMILIES: list[tuple[str, str, Shape, tuple[str, ...]]] = [  # source, architectures, input, exporters
    ("torchvision", "vgg16 mobilenet_v2 resnet18 resnet50", square(64), TORCH),
    ("torchvision", "vgg19 resnet34 resnet101 resnet152 googlenet", square(64), TORCH[:1]),
    ("torchvision", "inception_v3", square(107), TORCH),
    ("timm", "mobilenetv1_100 resnetv2_50 vit_base_patch16_224", square(64), TORCH),
    ("timm", "resnetv2_18 resnetv2_34 resnetv2_101 resnetv2_152", square(64), TORCH[:1]),
    ("timm", "inception_v4", square(107), TORCH[:1]),
    ("own", "unet esrgan", (1, 3, 32, 48), TORCH),
    ("own", "unet", (1, 9, 32, 48), TORCH),
    ("ultralytics", "yolov5n yolov8n yolov10n yolo11n yolo26n", (1, 3, 128, 160), TORCH),
    *(
        ("ultralytics", f"yolov8n{head} yolo11n{head} yolo26n{head}", (1, 3, 128, 160), TORCH[:1])
        for head in YOLO_HEADS
    ),
    ("transformers", "detr", (1, 3, 160, 224), TORCH),
    ("transformers", "minilm", (2, 19), TORCH),
    ("Xenova", "all-MiniLM-L6-v2", (2, 19), ("published",)),
    ("slim", "inception_v1", square(224), TENSORFLOW),
    ("slim", "vgg_16 vgg_19", square(224), TENSORFLOW[:1]),  # tf2onnx needs over 20 GB for these.
    ("slim", "mobilenet_v1 mobilenet_v2", square(96), (*TENSORFLOW, "frozen-nchw")),
    ("slim", "resnet_v1_50 resnet_v2_50", square(65), TENSORFLOW),
    ("slim", "resnet_v1_101 resnet_v1_152 resnet_v2_101 resnet_v2_152", square(65), TENSORFLOW[:1]),
    ("slim", "inception_v2", square(96), (*TENSORFLOW, "tf2onnx-nchw")),
    ("slim", "inception_v3", square(299), TENSORFLOW),
]
MEMBERS = [
    Network(f"{name}.{'x'.join(map(str, shape))}.{exporter}", f"{source}/{name}", shape, exporter=exporter)
    for source, names, shape, exporters in FAMILIES
    for name in names.split()
    for exporter in exporters
]


def fetch_published(network: Network, path: Path, inputs: list[Array]) -> list[Outputs]:
    """A text encoder as its publisher exported it, beside the PyTorch model that it came from."""
    import torch
    from huggingface_hub import hf_hub_download
    from transformers import AutoModel

    shutil.copyfile(hf_hub_download(network.architecture, "onnx/model.onnx"), path)
    source = AutoModel.from_pretrained(f"sentence-transformers/{Path(network.architecture).name}").requires_grad_(False)
    feeds = ({name: torch.from_numpy(array) for name, array in text_inputs(tokens).items()} for tokens in inputs)
    return [[source(**tensors).last_hidden_state.numpy()] for tensors in feeds]


def prepare_member(network: Network, folder: Path, threads: int) -> None:
    """An export that ONNX Runtime cannot match to its source is the exporter's fault, and is not kept."""
    if network.exporter == "published":
        export = fetch_published
    elif network.exporter in TORCH:
        from bench.export import export
    else:
        from bench.tensorflow_export import export
    from bench.reference import run_oracle

    path, inputs = network.model_path(folder), [network.sample(seed) for seed in (CHECKED_SEED, OTHER_SEED)]
    expected, other = export(network, path, inputs)
    require_sensitive(other, expected, TOLERANCES["fp32"], network.layout)
    if path.suffix == ".onnx":
        require_close(run_oracle(path, inputs[:1], threads)[0], expected, TOLERANCES["fp32"], network.layout)
    network.save_reference(folder, other, OTHER_SEED)
    network.save_reference(folder, expected)


def build(networks: list[Network], folder: Path, jobs: int) -> list[Network]:
    """Returns those that were built. TensorFlow and PyTorch do not share a process."""
    groups = itertools.groupby(networks, lambda network: network.architecture.startswith("slim/"))
    return [network for _, group in groups for network in prepare(list(group), folder, jobs, prepare_member)]


def build_drawn(count: int, seed: int, folder: Path, jobs: int) -> list[Network]:
    """One that cannot be exported makes way for the next."""
    from bench.drawing import draw

    candidates, built = draw(seed), list[Network]()
    while batch := list(itertools.islice(candidates, count - len(built))):
        built += build(batch, folder, jobs)
    return built


def check(network: Network, folder: Path, device: str, precision: str, threads: int) -> str:
    import anylane

    expected, tolerance = network.load_reference(folder), TOLERANCES[precision]
    try:
        require_sensitive(network.load_reference(folder, OTHER_SEED), expected, tolerance, network.layout)
    except Mismatch as reason:
        return f"skipped: {reason}"
    try:
        model = anylane.load(network.model_path(folder), device, "fp16" if precision == "fp16" else None, threads)
        actual = list(model.run(feed(model.inputs, network.sample())).values())
        return f"ok {require_close(actual, expected, tolerance, network.layout):.1e}"
    except (anylane.Error, Mismatch) as reason:
        return f"FAILED: {reason}"


def check_apart(network: Network, folder: Path, device: str, precision: str, threads: int) -> str:
    """In a process of its own, so that a crash is one failure."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        try:
            return pool.submit(check, network, folder, device, precision, threads).result()
        except BrokenProcessPool:
            return "FAILED: crashed"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.families", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'yolo26*' or '*.dynamo'")
    parser.add_argument("--device", nargs="*", default=["cpu", "llvmpipe"], help="with none, only export")
    parser.add_argument("--precision", nargs="+", choices=TOLERANCES, default=["fp32"])
    parser.add_argument("--random", type=int, metavar="COUNT", help="timm architectures to draw instead")
    parser.add_argument("--seed", type=int, default=0, help="of the draw")
    parser.add_argument("--jobs", type=int, default=CORES)
    parser.add_argument("--cache", type=Path, default=CACHE / "families")
    options = parser.parse_args()
    if options.random:
        wanted, networks = options.random, build_drawn(options.random, options.seed, options.cache, options.jobs)
    else:
        chosen = [each for each in MEMBERS if any(fnmatch.fnmatch(each.name, glob) for glob in options.patterns)]
        if not chosen:
            parser.error("no network matches")
        wanted, networks = len(chosen), build(chosen, options.cache, options.jobs)
    failures = 0
    for network, device, precision in itertools.product(networks, options.device, options.precision):
        verdict = check_apart(network, options.cache, device, precision, options.jobs)
        failures += verdict.startswith("FAILED")
        print(f"{network.name:48} {device:9} {precision} {verdict}", flush=True)
    print(f"{len(networks)} of {wanted} networks were exported, and {failures} checks failed")
    return 1 if failures or len(networks) < wanted else 0


if __name__ == "__main__":
    sys.exit(main())
