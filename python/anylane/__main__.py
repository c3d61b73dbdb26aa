"""The anylane command, as `python -m anylane`."""

from anylane_command import main

main()
