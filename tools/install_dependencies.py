"""Installs the named sets of pinned dependencies from pyproject.toml into .deps, needing only Python itself."""

import argparse
import asyncio
import fcntl
import importlib.util
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DEPENDENCIES = (ROOT / ".deps").resolve()
MANIFEST = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES: dict[str, list[str]] = MANIFEST["tool"]["anylane"]["packages"]
GROUPS: dict[str, list[str | dict[str, str]]] = MANIFEST["dependency-groups"]


def install_once(name: str, pins: list[str], install: Callable[[list[str]], None]) -> None:
    """Calls `install` unless these very pins were installed under `name` before."""
    stamp = DEPENDENCIES / f"{name}.pins"
    if stamp.exists() and set(pins) <= set(stamp.read_text().splitlines()):
        return
    print(f"Installing {', '.join(pins)}", file=sys.stderr)
    install(pins)
    stamp.write_text("\n".join(pins))


def unpack_debian_pip(folder: Path) -> Path:
    """Debian's Python comes without pip, so take its wheel from the system's archive, which needs no root."""
    (folder / "partial").mkdir()
    apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={folder}", "-o", f"Dir::Cache={folder}"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", "python3-pip-whl"], cwd=folder, check=True)
    subprocess.run(["dpkg", "--extract", next(folder.glob("*.deb")), folder], check=True)
    return next(folder.rglob("pip-*.whl"))


def install_installer(pins: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip = ["-m", "pip"] if importlib.util.find_spec("pip") else [str(unpack_debian_pip(Path(folder)) / "pip")]
        target = ["--upgrade", "--target", str(DEPENDENCIES / "installer")]
        subprocess.run([sys.executable, *pip, "install", "--quiet", *target, *pins], check=True)


def import_installer() -> Any:  # noqa: ANN401
    install_once("installer", [MANIFEST["tool"]["anylane"]["installer"]], install_installer)
    sys.path.insert(0, str(DEPENDENCIES / "installer"))
    return importlib.import_module("rattler")


def install_libav() -> None:
    """Each version alone, without the many libraries that it would need to run."""

    async def install(versions: list[str]) -> None:
        rattler = import_installer()
        gateway, platforms = rattler.Gateway(), [rattler.Platform.current()]
        for version in versions:
            (builds,) = await gateway.query(["conda-forge"], platforms, [f"ffmpeg =={version} lgpl_*"], recursive=False)
            if builds:
                await rattler.install(builds[-1:], DEPENDENCIES / "libav" / version, show_progress=False)

    install_once("libav", MANIFEST["tool"]["anylane"].get("libav", []), lambda versions: asyncio.run(install(versions)))


def install_packages(name: str) -> None:
    async def install(pins: list[str]) -> None:
        rattler = import_installer()
        records = await rattler.solve(["conda-forge"], pins, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, DEPENDENCIES / name, show_progress=False)

    install_once(name, PACKAGES[name], lambda pins: asyncio.run(install(pins)))


def group_pins(name: str) -> list[str]:
    nested = ([entry] if isinstance(entry, str) else group_pins(entry["include-group"]) for entry in GROUPS[name])
    return [pin for pins in nested for pin in pins]


def install_group(name: str) -> None:
    """Into the set's own Python if it has one, and otherwise into the shared one."""
    environment = name if any(pin.startswith("python=") for pin in PACKAGES.get(name, [])) else "python"

    def install(pins: list[str]) -> None:
        subprocess.run(
            [DEPENDENCIES / environment / "bin/python", "-m", "pip", "install", "--quiet", *pins], check=True
        )

    install_packages(environment)
    install_once(f"python-{name}", group_pins(name), install)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=sorted({*PACKAGES, *GROUPS}))
    names = parser.parse_args().sets
    os.environ["PIP_ROOT_USER_ACTION"] = "ignore"
    DEPENDENCIES.mkdir(exist_ok=True)
    for name in names:
        with (DEPENDENCIES / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if name in PACKAGES:
                install_packages(name)
            if name == "build":
                install_libav()
            if name in GROUPS:
                install_group(name)


if __name__ == "__main__":
    main()
