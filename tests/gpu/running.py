"""Loops to attach to. Usage: running.py SCENE leaking|tidy. Each waits for a line before its passes, and after them."""

import sys
from collections.abc import Callable
from typing import Any

PASSES = 300
kept: list[Any] = []
is_leaking = sys.argv[2] == "leaking"


def training() -> Callable[[], None]:
    import torch

    layers = [torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 10)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> None:
        inputs, labels = torch.randn(512, 256, device="cuda"), torch.randint(10, (512,), device="cuda")
        outputs = model(inputs)
        loss = torch.nn.functional.cross_entropy(outputs, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        kept.append(outputs.detach() * 2) if is_leaking else loss.item()

    return step


def runtime() -> Callable[[], None]:
    """Calls CUDA's runtime, which has looked up all the driver's functions as it started."""
    import cupy

    def step() -> None:
        address = cupy.cuda.runtime.malloc(30000)
        cupy.cuda.runtime.memset(address, 0, 30000)
        if not is_leaking:
            cupy.cuda.runtime.free(address)

    return step


def arrays() -> Callable[[], None]:
    import cupy

    def step() -> None:
        array = cupy.ones(8192, dtype="float32")
        kept.append(array) if is_leaking else array.sum().item()

    return step


def compiled() -> Callable[[], None]:
    import jax

    double = jax.jit(lambda array: array * 2)
    ones = jax.numpy.ones(8192)

    def step() -> None:
        array = double(ones).block_until_ready()
        if is_leaking:
            kept.append(array)

    return step


def main() -> None:
    step = globals()[sys.argv[1]]()
    for passes in (20, PASSES):
        for _ in range(passes):
            step()
        print("waiting", flush=True)
        sys.stdin.readline()
    for _ in range(PASSES):
        step()
    print("unharmed")


main()
