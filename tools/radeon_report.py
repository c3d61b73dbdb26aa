"""Compiles models' pipelines for Radeons that need not be there, and fails if one spills or WMMA goes unused.

Mesa's stand-in for the kernel driver lets RADV compile for any family. That shows registers, but no result or speed.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DRIVER = ROOT / ".deps/radeon"
LIBRARIES = DRIVER / "usr/lib/x86_64-linux-gnu"
# Each family, and how it lays out matrices if it has them.
FAMILIES = {"polaris10": "none", "navi21": "none", "navi31": "rdna3", "gfx1201": "rdna4"}


def unpack_driver() -> None:
    """Only a recent RADV has matrices on gfx1201. It is unpacked with all that it needs, its C library included."""
    own = Path("/etc/apt/sources.list.d/debian.sources").read_text().split("\n\n")[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("sources", "lists/partial", "archives/partial"):
            (folder / part).mkdir(parents=True)
        (folder / "sources/debian.sources").write_text(re.sub("Suites:.*", "Suites: trixie trixie-backports", own))
        (folder / "status").touch()
        places = {"Etc::SourceParts": "sources", "State::Lists": "lists", "State::status": "status", "Cache": "."}
        apt = ["apt-get", "-qq", "-oDebug::NoLocking=1", *(f"-oDir::{key}={folder / at}" for key, at in places.items())]
        download = ["install", "--download-only", "--no-install-recommends", "-t", "trixie-backports"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, *download, "mesa-vulkan-drivers", "mesa-drm-shim"], check=True)
        for package in folder.glob("archives/*.deb"):
            subprocess.run(["dpkg", "--extract", package, DRIVER], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--verbose", action="store_true", help="list every pipeline")
    arguments = parser.parse_args()
    if not (LIBRARIES / "libvulkan_radeon.so").exists():
        unpack_driver()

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
