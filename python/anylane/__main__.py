"""Starts the anylane command that the wheel carries."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).parent
    if sys.platform == "win32":  # It has no exec, so wait for the command, and leave Ctrl-C to it.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([package / "anylane.exe", *sys.argv[1:]]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the command would inherit.
    os.execv(package / "bin" / "anylane", sys.argv)


if __name__ == "__main__":
    main()
