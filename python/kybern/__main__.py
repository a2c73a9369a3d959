"""The `kybern` command: the native program, with Python's readers of lab formats."""

import os
import signal
import sys

from . import _core


def main() -> int:
    # Python's signal handlers would not run until the native call returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.run_command([os.fsencode(argument) for argument in sys.argv])


if __name__ == "__main__":
    sys.exit(main())
