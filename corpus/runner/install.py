"""Installs what the chosen cases need, and says which of them this machine can't run."""

from __future__ import annotations

import functools
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from case import CORPUS, PROJECT, Case

# These packages bring a service, which must stay off. The cases start their own servers, on loopback.
SERVICES = {"memcached", "nginx", "redis-server"}
# PyTorch's wheels bring gigabytes of CUDA libraries, and conda-forge has a build without them.
TORCH_PACKAGES = ["python=3.12", "pytorch=2.6.0=cpu_generic*", "numpy"]


def obstacle(case: Case) -> str | None:
    """Why the case can't run here, if it can't."""
    if case.group == "gpu" and not has_nvidia_gpu():
        return "there is no NVIDIA GPU"
    if case.group == "gpu" and importlib.util.find_spec("torch") is None:
        return f"{sys.executable} has no PyTorch"
    if case.python == "torch" and shutil.which("micromamba") is None:
        return "micromamba is needed to install PyTorch"
    return None


@functools.cache
def has_nvidia_gpu() -> bool:
    if shutil.which("nvidia-smi") is None:
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU")


def install_for(cases: list[Case], cache: Path) -> None:
    packages = {package for case in cases for package in case.packages}
    if any(case.source and not case.source.endswith(".py") for case in cases):
        packages.add("build-essential")
    for service in sorted(packages & SERVICES):
        run_script("install-without-service", service)
    if packages:
        run_script("install-packages", *sorted(packages))

    pythons = {case.python for case in cases}
    if "pip" in pythons:
        install_requirements(cache / "pip")
    if "torch" in pythons and not (cache / "torch/bin/torchrun").exists():
        create = ["micromamba", "create", "-qy", "-p", str(cache / "torch"), "-c", "conda-forge"]
        subprocess.run(create + TORCH_PACKAGES, check=True)


def install_requirements(environment: Path) -> None:
    wanted = CORPUS / "requirements.txt"
    installed = environment / "requirements.txt"
    if installed.exists() and installed.read_text() == wanted.read_text():
        return
    if importlib.util.find_spec("ensurepip") is None:
        run_script("install-packages", "python3-venv")
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "-q", "--disable-pip-version-check", "-r", wanted], check=True)
    shutil.copy(wanted, installed)


def build_leakline() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PROJECT, check=True)
    return PROJECT / "target/release/leakline"


def run_script(name: str, *arguments: str) -> None:
    subprocess.run([PROJECT / "scripts" / name, *arguments], stdout=sys.stderr, check=True)
