"""Starts the anylane command that the wheel carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).parent / "bin" / "anylane", sys.argv)


if __name__ == "__main__":
    main()
