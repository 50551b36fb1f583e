"""Makes the pool PyTorch's CUDA allocator, and trains a small model on it.

cargo build --release -p leakline-pool
python crates/pool/examples/torch_allocator.py target/release/libleakline_pool.so
"""

import ctypes
import os
import sys

import torch  # type: ignore[import-not-found, unused-ignore]


class Stats(ctypes.Structure):
    """An `llpool_stats`."""

    _fields_ = [
        ("reserved_bytes", ctypes.c_size_t),
        ("in_use_bytes", ctypes.c_size_t),
        ("cached_bytes", ctypes.c_size_t),
        ("free_bytes", ctypes.c_size_t),
        ("peak_reserved_bytes", ctypes.c_size_t),
        ("blocks", ctypes.c_size_t),
        ("chunks", ctypes.c_size_t),
        ("allocations", ctypes.c_uint64),
        ("warm_allocations", ctypes.c_uint64),
        ("recycled", ctypes.c_uint64),
    ]


def install(path: str) -> ctypes.CDLL:
    """Replaces PyTorch's allocator. Call it before anything touches CUDA."""
    library = ctypes.CDLL(path)
    allocator = torch.cuda.memory.CUDAPluggableAllocator(path, "llpool_torch_alloc", "llpool_torch_free")
    # Without these, Tensor.record_stream and torch.cuda.empty_cache would silently do nothing.
    hooks = allocator.allocator()
    hooks.set_record_stream_fn(ctypes.cast(library.llpool_torch_record_stream, ctypes.c_void_p).value)
    hooks.set_reset_fn(ctypes.cast(library.llpool_torch_empty_cache, ctypes.c_void_p).value)
    torch.cuda.memory.change_current_allocator(allocator)
    return library


def stats(library: ctypes.CDLL) -> Stats:
    """The figures of the first device's pool."""
    result = Stats()
    if library.llpool_torch_get_stats(0, ctypes.byref(result)) != 0:
        raise RuntimeError("the pool gave no figures")
    return result


def train() -> tuple[float, float]:
    """Fits a line, and gives the first and the last loss."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses = []
    for _ in range(200):
        batch = torch.randn(512, 64, device="cuda")
        loss = (model(batch) - batch[:, :1]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses[0], losses[-1]


def count_on_a_side_stream(size: int) -> int:
    """Frees a tensor of ones that a slow stream has yet to read, and gives what that stream then counts."""
    side = torch.cuda.Stream()
    ones = torch.ones(size, dtype=torch.int32, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(100_000_000)
        total = ones.sum()
    ones.record_stream(side)
    del ones
    torch.zeros(size, dtype=torch.int32, device="cuda")
    side.synchronize()
    return int(total.item())


def main() -> None:
    library = install(os.path.abspath(sys.argv[1]))
    first, last = train()
    assert last < first / 10, f"the loss went from {first} to {last}"
    # The first time, loading the kernels makes the streams wait for each other.
    for _ in range(3):
        assert count_on_a_side_stream(1 << 22) == 1 << 22, "a tensor's memory was reused while a stream needed it"
    before = stats(library)
    torch.cuda.empty_cache()
    after = stats(library)
    assert after.reserved_bytes < before.reserved_bytes, "empty_cache released nothing"
    print(f"The loss fell from {first:.3f} to {last:.3f}.")
    print(f"{before.warm_allocations} of {before.allocations} allocations were warm.")
    print(f"The pool held {before.reserved_bytes >> 20} MiB, and {after.reserved_bytes >> 20} MiB after empty_cache.")


if __name__ == "__main__":
    main()
