"""The example that draws a frame in its own Vulkan code and denoises it in the same command buffer."""

import shutil
import subprocess
from pathlib import Path

import onnx.parser

BLUR = """<ir_version: 8, opset_import: ["": 17]>
blur (float[1, 3, H, W] noisy) => (float[1, 3, H, W] smooth) {
    smooth = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(noisy)
}"""


def test_a_blur_halves_the_noise(tmp_path):
    model = tmp_path / "blur.onnx"
    onnx.save(onnx.parser.parse_model(BLUR), model)
    example = Path(shutil.which("anylane")).parents[1] / "examples" / "render_and_denoise"
    result = subprocess.run([example, model, "64", "48", "3"], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    report = dict(line.split(": ") for line in result.stdout.splitlines())
    assert float(report["error before"]) > 0.05
    assert float(report["error after"]) < 0.5 * float(report["error before"])
