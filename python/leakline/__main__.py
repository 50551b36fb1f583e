"""`python -m leakline` runs the binary."""

import os
import signal
import subprocess
import sys

from ._binary import find_binary


def _become(binary: str, arguments: list[str]) -> None:
    if sys.platform == "win32":
        # No process can take another's place there. Ctrl-C reaches them all, and leakline still has its report to give.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = subprocess.call([binary, *arguments])
        # `exit` takes a signed number.
        sys.exit(status - (status >> 31 << 32))
    # Python ignores these two, and the program that is watched would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(binary, ["leakline", *arguments])


def main() -> None:
    try:
        _become(find_binary(), sys.argv[1:])
    except OSError as error:
        print(f"leakline: {error}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()
