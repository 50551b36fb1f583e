"""`python -m leakline` runs the binary."""

import os
import signal
import sys

from ._binary import find_binary


def main() -> None:
    # Python ignores these two, and the program that is watched would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(find_binary(), ["leakline", *sys.argv[1:]])
    except OSError as error:
        print(f"leakline: {error}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()
