"""A program for Microsoft's ABI links to the installed Windows package and runs. `make windows-test` runs this.

MSVC itself cannot be had here, so clang and lld stand in for it, in their MSVC modes and without its C library.
"""

import subprocess
from pathlib import Path

from tiny_models import model

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".deps/windows/bin"
PROGRAM = r"""
#include <anylane/anylane.h>
#include <anylane/graph.h>
#include <anylane/sharing.h>
#include <anylane/vision.h>
#if !defined(_MSC_VER) || defined(__GNUC__)
#error This is not how MSVC sees the headers.
#endif
int _fltused;
static float x[2] = {3, -4};
static const anl_shape shape = {.rank = 1, .dims = {2}};

int start(void) {
    anl_context *context;
    anl_model *model;
    anl_session *session;
    anl_tensor *input;
    float *y;
    if (anl_context_create(NULL, &context) || anl_model_load(context, "\xd0\xb6.onnx", NULL, &model) ||
        anl_session_create(model, &session) || anl_tensor_wrap(ANL_FLOAT32, &shape, x, &input) ||
        anl_session_bind_input(session, 0, input) || anl_session_run(session) ||
        anl_tensor_map(anl_session_output(session, 0), ANL_READ, (void **)&y))
        return 1;
    return (int)(10 * y[1] - y[0]);
}
__declspec(dllimport) void ExitProcess(unsigned status);
void entry(void) { ExitProcess((unsigned)start()); }
"""


def test_a_program_without_a_manifest_loads_a_model_by_a_utf8_path(tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    run("cmake", "--install", ROOT / "build-windows", "--prefix", tmp_path)
    (tmp_path / "ж.onnx").write_bytes(model("(float[2] x) => (float[2] y) { y = Neg(x) }"))
    (tmp_path / "program.c").write_text(PROGRAM)
    (tmp_path / "kernel32.def").write_text("LIBRARY kernel32\nEXPORTS ExitProcess\n")
    run(TOOLS / "llvm-dlltool", "-m", "i386:x86-64", "-d", "kernel32.def", "-l", "kernel32.lib")
    compiler = [TOOLS / "clang-22", "--driver-mode=cl", "--target=x86_64-pc-windows-msvc", "/clang:-ffreestanding"]
    run(*compiler, "/std:c11", "/W4", "/WX", "/GS-", "/Zl", "/Iinclude", "/c", "program.c")
    libraries = ["lib/anylane.lib", "kernel32.lib"]
    run(TOOLS / "lld-link", "/entry:entry", "/subsystem:console", "/out:bin/program.exe", "program.obj", *libraries)
    assert subprocess.run([ROOT / "tools/wine", "bin/program.exe"], cwd=tmp_path).returncode == 43
