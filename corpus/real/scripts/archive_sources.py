"""Compiles a module, archives it, and starts a program on the archive."""

import ast
import colorsys
import inspect
import marshal
import subprocess
import zipfile

from arguments import PASSES

source = inspect.getsource(colorsys)
for _ in range(PASSES):
    code = compile(ast.parse(source), "colorsys.py", "exec")
    with zipfile.ZipFile("module.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("colorsys.pyc", marshal.dumps(code))
    subprocess.run(["cksum", "module.zip"], check=True, capture_output=True)
