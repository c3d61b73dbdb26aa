"""Compiles models' pipelines for Radeons that need not be there, and fails if one spills or WMMA goes unused.

RADV pretends to be the GPU that RADV_FORCE_FAMILY names. That shows registers and spills, but no result and no speed.
"""

import argparse
import os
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
    """Debian 12's backports have a RADV that knows all the families. It is unpacked, not installed."""
    own = Path("/etc/apt/sources.list.d/debian.sources").read_text().split("\n\n")[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("sources", "lists/partial", "archives/partial"):
            (folder / part).mkdir(parents=True)
        (folder / "sources/debian.sources").write_text(own.replace("Suites:", "Suites: bookworm-backports"))
        settings = {"Etc::SourceParts": folder / "sources", "State::Lists": folder / "lists", "Cache": folder}
        apt = ["apt-get", "-qq", "-oDebug::NoLocking=1", *(f"-oDir::{key}={path}" for key, path in settings.items())]
        download = ["install", "--download-only", "--reinstall", "--no-install-recommends", "-t", "bookworm-backports"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, *download, "mesa-vulkan-drivers"], check=True)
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
    failed = False
    for family in arguments.families:
        print(family, flush=True)
        environment = os.environ | {
            "RADV_FORCE_FAMILY": family,
            "VK_DRIVER_FILES": str(next(DRIVER.glob("usr/share/vulkan/icd.d/radeon_icd*.json"))),
            "LD_LIBRARY_PATH": f"{LIBRARIES}:{ROOT / '.deps/test/lib'}",
        }
        command = [program, FAMILIES[family], "all" if arguments.verbose else "spills", *arguments.models]
        failed |= subprocess.run(command, env=environment, check=False).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
