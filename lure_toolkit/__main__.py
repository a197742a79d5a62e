"""Run the ``lure`` command as ``python -m lure_toolkit``."""

from lure_toolkit.cli import main

if __name__ == "__main__":
    main()
