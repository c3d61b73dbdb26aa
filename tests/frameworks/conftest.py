"""Keeps the frameworks from installing packages, reaching other hosts, or touching the user's settings."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import matplotlib

# They read these when they are imported, which is before any fixture runs.
SETTINGS = Path(tempfile.mkdtemp(prefix="anylane-"))
atexit.register(shutil.rmtree, SETTINGS, ignore_errors=True)
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(SETTINGS))
# The second has Ray stay on the loopback address, on Linux too.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

# Even offline, ultralytics fetches these fonts unless it finds them.
(SETTINGS / "Ultralytics").mkdir()
for font in ("Arial.ttf", "Arial.Unicode.ttf"):
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), SETTINGS / "Ultralytics" / font)
