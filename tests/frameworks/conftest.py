"""Keeps the frameworks from installing packages, reaching other hosts, or touching the user's settings."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import matplotlib

import bench  # noqa: F401 (importing it turns off what calls home)

# ultralytics reads this when it is imported, which is before any fixture runs.
SETTINGS = Path(tempfile.mkdtemp(prefix="anylane-"))
atexit.register(shutil.rmtree, SETTINGS, ignore_errors=True)
os.environ["YOLO_CONFIG_DIR"] = str(SETTINGS)

# Even offline, ultralytics fetches these fonts unless it finds them.
(SETTINGS / "Ultralytics").mkdir()
for font in ("Arial.ttf", "Arial.Unicode.ttf"):
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), SETTINGS / "Ultralytics" / font)
