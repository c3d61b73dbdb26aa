"""Compiles models' pipelines for Radeons that need not be there, and fails if one spills or WMMA goes unused.

Mesa's stand-in for the kernel driver lets RADV compile for any family. That shows registers, but no result or speed.
Only a recent RADV has matrices on gfx1201, so it is installed with all that it needs, its C library included.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DRIVER = ROOT / ".deps/radeon"
LIBRARIES = DRIVER / "usr/lib/x86_64-linux-gnu"
# Each family, and how it lays out matrices if it has them.
FAMILIES = {"polaris10": "none", "navi21": "none", "navi31": "rdna3", "gfx1201": "rdna4"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--verbose", action="store_true", help="list every pipeline")
    arguments = parser.parse_args()

    program = ROOT / os.environ.get("BUILD", "build") / "tests/radeon_report"
    shim = LIBRARIES / "libamdgpu_noop_drm_shim.so"
    loader: list[str | Path] = [LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", LIBRARIES, "--preload", shim]
    manifest = next(DRIVER.glob("usr/share/vulkan/icd.d/radeon_icd*.json"))
    failed = False
    for family in arguments.families:
        print(family, flush=True)
        environment = os.environ | {"AMDGPU_GPU_ID": family, "VK_DRIVER_FILES": str(manifest)}
        command = [*loader, program, FAMILIES[family], "all" if arguments.verbose else "spills"]
        for model in arguments.models:  # One process for them all runs the stand-in out of memory.
            failed |= subprocess.run([*command, model], env=environment, check=False).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
