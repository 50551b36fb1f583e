"""Finds the `leakline` binary."""

import importlib.metadata
import os
import shutil


def find_binary() -> str:
    """The one that was installed with this package, or else the one on the PATH."""
    try:
        files = importlib.metadata.files("leakline") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    installed = (os.path.normpath(str(file.locate())) for file in files if file.name in ("leakline", "leakline.exe"))
    found = next(filter(os.path.isfile, installed), None) or shutil.which("leakline")
    if found is None:
        raise FileNotFoundError("the leakline binary is neither beside this package nor on the PATH; install the wheel")
    return found
