"""Installs the named sets of pinned dependencies from pyproject.toml into .deps, needing only Python itself."""

import argparse
import asyncio
import fcntl
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DEPENDENCIES = (ROOT / ".deps").resolve()
MANIFEST = tomllib.loads((ROOT / "pyproject.toml").read_text())
SETTINGS = MANIFEST["tool"]["anylane"]
PACKAGES: dict[str, list[str]] = SETTINGS["packages"]
PLATFORMS: dict[str, str] = SETTINGS["platforms"]
DEBIAN: dict[str, dict[str, list[str]]] = SETTINGS["debian"]
GROUPS: dict[str, list[str | dict[str, str]]] = MANIFEST["dependency-groups"]
# What the solver may take for granted on another platform.
SYSTEMS = {"win-64": {"__win": "10"}, "linux-aarch64": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}}


def run(*command: str | Path, folder: Path | None = None) -> None:
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)


def install_once(name: str, pins: list[str], install: Callable[[list[str]], None]) -> None:
    """Calls `install` unless these very pins were installed under `name` before."""
    stamp = DEPENDENCIES / f"{name}.pins"
    if stamp.exists() and set(pins) <= set(stamp.read_text().splitlines()):
        return
    print(f"Installing {', '.join(pins)}", file=sys.stderr)
    install(pins)
    stamp.write_text("\n".join(pins))


class Archive:
    """apt with its state in a folder of ours, so that it needs no root and sees no package as installed."""

    def __init__(self, folder: Path, pins: list[str]) -> None:
        self.folder = folder
        for part in ("sources", "lists/partial", "archives/partial"):
            (folder / part).mkdir(parents=True)
        (folder / "status").touch()
        self.places = {"State::Lists": "lists", "State::status": "status", "Cache": "."}
        releases = {pin.partition("/")[2] for pin in pins} - {""}
        if releases:
            self.choose_releases(releases | {release.removesuffix("-backports") for release in releases})
        self.apt("update")

    def choose_releases(self, releases: set[str]) -> None:
        """From the mirror that the system uses."""
        own = Path("/etc/apt/sources.list.d/debian.sources").read_text().split("\n\n")[0]
        chosen = re.sub("Types:.*", "Types: deb deb-src", re.sub("Suites:.*", f"Suites: {' '.join(releases)}", own))
        (self.folder / "sources/debian.sources").write_text(chosen)
        self.places |= {"Etc::SourceParts": "sources", "Etc::SourceList": "sources/none"}

    def apt(self, *arguments: str) -> None:
        places = (f"-oDir::{key}={self.folder / place}" for key, place in self.places.items())
        options = ["-qq", "-oDebug::NoLocking=1", "-oAPT::Sandbox::User=root", *places]
        run("apt-get", *options, *arguments, folder=self.folder / "archives")

    def unpack(self, target: Path) -> None:
        target.mkdir(parents=True, exist_ok=True)
        for package in self.folder.glob("archives/*.deb"):
            run("dpkg", "--extract", package, target)
        for source in self.folder.glob("archives/*.dsc"):
            folder = target / source.name.partition("_")[0]
            shutil.rmtree(folder, ignore_errors=True)
            run("dpkg-source", "-q", "--no-check", "--no-copy", "--extract", source, folder)  # apt has checked it


@contextmanager
def debian_archive(pins: list[str], target: Path) -> Iterator[Archive]:
    """Whatever is downloaded within is then unpacked. A pin with no /RELEASE is from the system's own release."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Archive(Path(folder), pins)
        yield archive
        archive.unpack(target)


def unpack_system_package(package: str, target: Path) -> None:
    with debian_archive([package], target) as archive:
        archive.apt("download", package)


def install_debian(name: str) -> None:
    def install(pins: list[str]) -> None:
        with debian_archive(pins, DEPENDENCIES / name) as archive:
            for way, chosen in DEBIAN[name].items():
                release = chosen[0].partition("/")[2]
                commands = {
                    "alone": ["download"],
                    "with-needs": ["install", "--download-only", "--no-install-recommends", "-t", release],
                    "sources": ["source", "--download-only"],
                }
                archive.apt(*commands[way], *chosen)

    install_once(name, [pin for pins in DEBIAN[name].values() for pin in pins], install)


def install_static_protobuf() -> None:
    """conda-forge has only the shared protobuf-c, which a build falls back on where there is no apt."""
    if shutil.which("apt-get"):
        install_once(
            "static", ["libprotobuf-c-dev"], lambda pins: unpack_system_package(pins[0], DEPENDENCIES / "static")
        )


def install_installer(pins: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip: list[str | Path] = ["-m", "pip"]
        if not importlib.util.find_spec("pip"):  # Debian's Python comes without it.
            unpack_system_package("python3-pip-whl", Path(folder))
            pip = [next(Path(folder).rglob("pip-*.whl")) / "pip"]
        run(sys.executable, *pip, "install", "--quiet", "--upgrade", "--target", DEPENDENCIES / "installer", *pins)


def import_installer() -> Any:  # noqa: ANN401
    """pip has installed it already when it builds the package."""
    if not importlib.util.find_spec("rattler"):
        pins = [pin for pin in MANIFEST["build-system"]["requires"] if pin.startswith("py-rattler")]
        install_once("installer", pins, install_installer)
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

    install_once("libav", SETTINGS["libav"], lambda versions: asyncio.run(install(versions)))


def keep_licenses(prefix: Path) -> None:
    """A package's licences are not among its installed files, and what we ship must carry them."""
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        licenses = Path(package["extracted_package_dir"]) / "info/licenses"
        if licenses.is_dir():
            shutil.copytree(licenses, prefix / "licenses" / package["name"], dirs_exist_ok=True)


def install_packages(name: str) -> None:
    async def install(pins: list[str]) -> None:
        rattler = import_installer()
        platform, system = rattler.Platform.current(), rattler.VirtualPackage.detect()
        if name in PLATFORMS:
            platform = rattler.Platform(PLATFORMS[name])
            system = [
                rattler.GenericVirtualPackage(rattler.PackageName(fact), rattler.Version(at), rattler.BuildString("0"))
                for fact, at in SYSTEMS[PLATFORMS[name]].items()
            ]
        records = await rattler.solve(["conda-forge"], pins, platforms=[platform, "noarch"], virtual_packages=system)
        await rattler.install(records, DEPENDENCIES / name, platform=platform, show_progress=False)
        keep_licenses(DEPENDENCIES / name)

    install_once(name, PACKAGES[name], lambda pins: asyncio.run(install(pins)))


def group_pins(name: str) -> list[str]:
    nested = ([entry] if isinstance(entry, str) else group_pins(entry["include-group"]) for entry in GROUPS[name])
    return [pin for pins in nested for pin in pins]


def install_group(name: str) -> None:
    """Into the set's own Python if it has one, and otherwise into the shared one."""
    has_python = any(pin.startswith("python=") for pin in PACKAGES.get(name, []))
    environment = name if has_python else "python"
    options: list[str | Path] = []
    if PLATFORMS.get(name) == "win-64":  # That Python cannot run here, so the shared one's pip fills it.
        environment = "python"
        target = DEPENDENCIES / name / "Lib/site-packages"
        options = ["--platform=win_amd64", "--only-binary=:all:", "--no-compile", "--upgrade", "--target", target]

    def install(pins: list[str]) -> None:
        run(DEPENDENCIES / environment / "bin/python", "-m", "pip", "install", "--quiet", *options, *pins)

    install_packages(environment)
    install_once(f"python-{name}", group_pins(name), install)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=sorted({*PACKAGES, *GROUPS, *DEBIAN}))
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
                install_static_protobuf()
            if name in GROUPS:
                install_group(name)
            if name in DEBIAN:
                install_debian(name)


if __name__ == "__main__":
    main()
