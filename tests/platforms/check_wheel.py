"""The package as a user gets it, in a clean environment outside the checkout. `make wheel-test` runs this."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_models import detector, filters, model, photograph, random, reference

ROOT = Path(__file__).resolve().parents[2]
WINDOWS = sys.platform == "win32"
(WHEEL,) = (ROOT / "build/wheels").glob("*-win_amd64.whl" if WINDOWS else "*manylinux*.whl")
NETWORK = model("(float[1,32,9,9] images) => (float[1,32,7,7] y) { y = Conv(images, w) }", w=filters(32, 32))
# The package of each bundled library whose name is another.
PACKAGES = {"openexrcore": "openexr", "png": "libpng", "turbojpeg": "libjpeg-turbo", "vcruntime": "vc14_runtime"}
PACKAGES |= {"deflate": "libdeflate", "exif": "libexif", "z": "libzlib", "zlib": "libzlib"}


@pytest.fixture(scope="module", params=["wheel"] if WINDOWS else ["wheel", "git"])
def run(request, tmp_path_factory):
    """Runs a program of the new environment, in a folder of that environment's."""
    folder = tmp_path_factory.mktemp(request.param) / "дом 1"
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "WINEPATH")}
    if not WINDOWS:
        variables["PATH"] = os.defpath
    subprocess.run([sys.executable, "-m", "venv", folder], env=variables, check=True)

    def run(program, *arguments, status=0):
        command = [folder / ("Scripts" if WINDOWS else "bin") / program, *arguments]
        result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, encoding="utf-8")
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    run("python", "-m", "pip", "install", WHEEL if request.param == "wheel" else f"git+{ROOT.as_uri()}")
    (folder / "model.onnx").write_bytes(NETWORK)
    run.folder = folder
    return run


def test_the_wheel_is_small_and_whole():
    assert "-cp311-abi3-" in WHEEL.name
    assert WHEEL.stat().st_size < 10_000_000
    names = zipfile.ZipFile(WHEEL).namelist()
    assert {"anylane/py.typed", "anylane/_native.pyi"} <= set(names)
    licensed = {found[1] for name in names if (found := re.search("/licenses/borrowed/(.+?)/.", name))}
    libraries = {found[1] for name in names if (found := re.search(r"/(?:lib)?([a-z]+)\d*\.(so|dll)", name.lower()))}
    assert {PACKAGES.get(name, name) for name in libraries - {"anylane"}} | {"protobuf-c"} <= licensed


def test_the_command_detects(run):
    (run.folder / "сеть.onnx").write_bytes(detector([[16, 20, 48, 40, 0.9, 1]], {"names": "['cat', 'собака']"}))
    Image.fromarray(photograph(64, 64)).save(run.folder / "фото.jpg")
    (found,) = json.loads(run("anylane", "detect", "сеть.onnx", "фото.jpg", "--json", "-o", "вид.png"))["detections"]
    assert (found["name"], found["box"]) == ("собака", [16, 20, 48, 40])
    assert Image.open(run.folder / "вид.png").size == (64, 64)
    run("anylane", "no-such-command", status=2)


def test_the_readmes_lines_run(run):
    lines = re.search("```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    array = random(1, 32, 9, 9)
    np.save(run.folder / "x.npy", array)
    run("python", "-c", f"import numpy\narray = numpy.load('x.npy')\n{lines}\nnumpy.save('y.npy', results['y'])")
    np.testing.assert_allclose(np.load(run.folder / "y.npy"), reference(NETWORK, array), atol=1e-2)


def test_the_matrix_kernels_are_there(run):
    options = ["model.onnx", "--device", "llvmpipe", "--precision", "fp16"]
    assert "matrix" in run("anylane", "profile", *options)
    run("anylane", "verify", *options)


def test_the_provider_is_there(run):
    package = run("python", "-c", "import anylane; print(ascii(anylane.__path__[0]))")
    (provider,) = run.folder.rglob("*anylane_onnxruntime.*")
    assert ascii(str(provider)).startswith(package.strip()[:-1])
    run("python", "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1]).CreateEpFactories", provider)
