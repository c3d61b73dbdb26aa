"""The anylane command, as `python -m anylane`."""

from anylane_command import main

if __name__ == "__main__":
    main()
