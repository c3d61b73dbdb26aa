"""The benchmark suite and the whole-network checks. Only building a network needs PyTorch or TensorFlow."""

import os
import sys

# Several peers call home or install packages when imported, unless told not to.
os.environ.update(ORT_DISABLE_TELEMETRY="1", YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
# The second has Ray stay on the loopback address, on Linux too.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
