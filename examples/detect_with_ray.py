"""Finds the objects in a folder of pictures with Ray Data, one model for each GPU, and writes them as Parquet.

pip install anylane pillow "ray[data]"
python detect_with_ray.py yolo.onnx pictures/ results/
"""

import argparse
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anylane
import pyarrow as pa
import ray
from PIL import Image, ImageOps

EXTENSIONS = ["jpg", "jpeg", "png", "bmp", "webp"]
BATCH_SIZE = 32
DECODING_THREADS = 8
DETECTION = pa.struct(
    [("index", pa.int32()), ("name", pa.string()), ("score", pa.float32()), ("box", pa.list_(pa.float32()))]
)
ROW = pa.schema([("path", pa.string()), ("detections", pa.list_(DETECTION)), ("error", pa.string())])


def local_gpus() -> list[str]:
    """The discrete ones first."""
    return [device.id for kind in ("discrete", "integrated") for device in anylane.devices() if device.kind == kind]


class Worker:
    """Ray makes one for each GPU. When one dies, Ray makes another and gives it the unfinished pictures."""

    def __init__(self, model: bytes, devices: list[str] | None) -> None:
        # Ray numbers each machine's GPUs from 0, and gives each number to one worker at a time.
        device = (devices or local_gpus())[int(ray.get_gpu_ids()[0])]
        self.detect = anylane.Detector(model, device, precision="fp16")
        self.threads = ThreadPoolExecutor(DECODING_THREADS)  # Decoding takes longer than a GPU takes to detect.

    def __call__(self, files: pa.Table) -> pa.Table:
        rows = self.threads.map(self.row, files["path"].to_pylist(), files["bytes"].to_pylist())
        return pa.Table.from_pylist(list(rows), ROW)

    def row(self, path: str, content: bytes) -> dict[str, object]:
        try:
            picture = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            return {"path": path, "error": str(error)}
        detections = [{name: getattr(found, name) for name in DETECTION.names} for found in self.detect(picture)]
        return {"path": path, "detections": detections}


def detect_folder(model: Path, pictures: str, results: str, devices: list[str] | None = None) -> None:
    """Writes one row for each picture. The model travels as bytes, so only this machine needs its file."""
    files = ray.data.read_binary_files(pictures, include_paths=True, file_extensions=EXTENSIONS)
    files.map_batches(
        Worker,
        fn_constructor_args=(model.read_bytes(), devices),
        compute=ray.data.ActorPoolStrategy(size=int(ray.cluster_resources()["GPU"])),
        num_gpus=1,
        num_cpus=0,  # Or on a small machine the workers would leave no core for reading and writing.
        batch_size=BATCH_SIZE,
        batch_format="pyarrow",
    ).write_parquet(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("pictures", help="a folder that every machine can read")
    parser.add_argument("results", help="a folder that every machine can write")
    parser.add_argument("--address", help="of a Ray cluster, whose machines were started with --num-gpus")
    parser.add_argument("--devices", nargs="+", help="each machine's devices, in place of its GPUs")
    options = parser.parse_args()
    devices = options.devices
    if options.address:
        ray.init(options.address)
    else:
        devices = devices or local_gpus() or ["cpu"]
        ray.init("local", num_gpus=len(devices), include_dashboard=False)
    detect_folder(options.model, options.pictures, options.results, devices)


if __name__ == "__main__":
    main()
