"""`cmake --install`: what it puts where, and programs outside the checkout that build against it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from tiny_models import model

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(anylane 0.1 REQUIRED)
foreach(library anylane static)
    add_executable(with_${library} run_model.c clash.c)
    target_link_libraries(with_${library} anylane::${library})
endforeach()
"""
# Names that the library has inside it too.
CLASH = "void memory_free(void) { __builtin_trap(); }\nvoid protobuf_c_message_unpack(void) { __builtin_trap(); }\n"

links_plainly = pytest.mark.plain_build("a sanitized library needs the sanitizer's own")


def run(*command, folder=None, **variables):
    environment = {"PATH": os.environ["PATH"], "ANYLANE_CACHE": "", **variables}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def needs(binary):
    return set(re.findall(r"NEEDED +lib(\S+?)\.so", run("objdump", "-p", binary)))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, as a package manager would."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "prefix")


@pytest.fixture
def project(tmp_path):
    shutil.copy(ROOT / "examples/run_model.c", tmp_path)
    (tmp_path / "clash.c").write_text(CLASH)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "model.onnx").write_bytes(model("(float[2] x) => (float[2] y) { y = Exp(x) }"))
    return tmp_path


def assert_runs_the_model(program, shared):
    assert ("anylane" in needs(program)) == shared
    assert run(program, program.parent / "model.onnx").split() == ["2.71828"] * 2


@links_plainly
def test_builds_with_cmake(prefix, project):
    run("cmake", ".", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", folder=project)
    run("ninja", folder=project)
    assert_runs_the_model(project / "with_anylane", shared=True)
    assert_runs_the_model(project / "with_static", shared=False)


@links_plainly
@pytest.mark.parametrize("shared", [True, False])
def test_builds_with_pkg_config(prefix, project, shared):
    options = ["--cflags", "--libs", *([] if shared else ["--static"])]
    flags = run("pkg-config", *options, "anylane", PKG_CONFIG_PATH=prefix / "lib/pkgconfig").split()
    flags = (
        [*flags, f"-Wl,-rpath,{prefix}/lib"] if shared else [f.replace("-lanylane", "-l:libanylane.a") for f in flags]
    )
    run("cc", "run_model.c", "clash.c", *flags, "-o", "program", folder=project)
    assert_runs_the_model(project / "program", shared)


def test_no_other_projects_library_is_shadowed(prefix):
    assert {path.name for path in prefix.iterdir()} == {"bin", "include", "lib", "share"}
    assert [path.name for path in (prefix / "bin").iterdir()] == ["anylane"]
    public = {path.name for path in (prefix / "lib").iterdir()} - {"cmake", "pkgconfig"}
    assert [name for name in public if not re.search("anylane|RadeonML", name)] == []


def test_the_libraries_export_the_api_and_nothing_else(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include/anylane").glob("*.h"))
    declared = set(re.findall(r"^ANL_API [^(]*?(anl_\w+)\(", headers, re.MULTILINE))
    for library, table in (("libanylane.so", "--dynamic"), ("libanylane.a", "--extern-only")):
        symbols = run("nm", table, "--defined-only", prefix / "lib" / library)
        assert set(re.findall(r"^\w+ \w (\S+)$", symbols, re.MULTILINE)) == declared


@links_plainly
def test_the_shared_library_is_versioned_and_needs_only_the_c_library(prefix):
    assert re.search(r"SONAME +libanylane\.so\.\d", run("objdump", "-p", prefix / "lib/libanylane.so"))
    if not shutil.which("apt-get"):
        pytest.skip("only apt supplies a static protobuf-c")
    assert needs(prefix / "lib/libanylane.so") <= {"c", "m", "dl", "pthread"}


def test_the_command_runs_and_its_man_page_has_every_option(prefix):
    command = prefix / "bin/anylane"
    assert str(ROOT) not in run("ldd", command)
    page = (prefix / "share/man/man1/anylane.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS anylane (\w+)(.*?)(?=^\.S[SH])", page, re.MULTILINE | re.DOTALL))
    assert list(sections) == re.findall(r"^  (\w+)", run(command, "--help"), re.MULTILINE)
    for name, section in sections.items():
        options = re.findall(r"^ +(?:-\w, )?(--\S+)", run(command, name, "--help"), re.MULTILINE)
        assert re.findall(r"^\.B (?:-\w, )?(--\S+)", section, re.MULTILINE) == options
