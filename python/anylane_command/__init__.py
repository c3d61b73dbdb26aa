"""Starts the anylane command that the wheel carries. It stands apart, since importing anylane brings in NumPy."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).parent.with_name("anylane")
    if sys.platform == "win32":  # It has no exec, so wait for the command, and leave Ctrl-C to it.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([package / "anylane.exe", *sys.argv[1:]]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the command would inherit.
    os.execv(package / "bin" / "anylane", sys.argv)
