"""PyTorch, CuPy and JAX on a real GPU. Usage: frameworks.py SCENE PASSES"""

import sys
import threading
import time

scene, passes = sys.argv[1], int(sys.argv[2])
kept = []

if scene == "jax":
    import jax.numpy as jnp

    for _ in range(passes):
        kept.append((jnp.ones(1000) + 1).block_until_ready())
    sys.exit()

if scene == "jax_donated":
    import jax

    advance, state = jax.jit(lambda old: old + 1, donate_argnums=0), jax.numpy.ones(100_000)
    for _ in range(passes):
        kept.append(state)  # It gives its memory to the next one.
        state = advance(state)
    print(float(state[0]))
    sys.exit()

if scene == "cupy_pinned":
    import cupyx

    for _ in range(passes):
        scratch = cupyx.empty_pinned(4096, "uint8")
        del scratch
        kept.append(cupyx.empty_pinned(4096, "uint8"))  # line: cupy_pinned
    sys.exit()

if scene == "cupy_thread":
    import cupy

    def keep_arrays():
        for _ in range(passes):
            kept.append(cupy.ones(1024, cupy.float32) * 2)

    thread = threading.Thread(target=keep_arrays)
    thread.start()
    thread.join()
    sys.exit()

import torch  # noqa: E402

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.Tanh(), torch.nn.Linear(128, 16)).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01)
inputs = torch.randn(32, 64, device="cuda")


def step(batch=inputs, network=model):
    loss = network(batch).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def repeat(work):
    for _ in range(passes):
        result = work()
    return result.item()


if scene == "keep":
    for _ in range(passes):
        step()
        kept.append(torch.zeros(1024, device="cuda"))
    print(torch.cuda.memory_allocated())
elif scene == "pinned":
    for _ in range(passes):
        step()
        # This takes each new segment, and leaves it to the tensor that is kept.
        torch.empty(1000, pin_memory=True).cuda()
        torch.cuda.synchronize()
        kept.append(torch.empty(1000, pin_memory=True))  # line: pinned
elif scene == "views":
    for _ in range(passes):
        step()
        kept.append(torch.zeros(64, 1024, device="cuda")[:, -1])
elif scene == "losses":
    for _ in range(passes):
        kept.append(model(inputs).square().mean())
elif scene == "summed":

    def train():
        total = 0
        for index in range(passes):
            # Each length adds to cuDNN's cache of plans, which leaves old pointers in the blocks of the graph.
            heads = model(inputs[: 8 + index % 16]).bfloat16().view(1, 1, -1, 16)
            loss = torch.nn.functional.scaled_dot_product_attention(heads, heads, heads).sum()
            loss.backward()
            total += loss
            time.sleep(0.01)

    train()
elif scene == "streams":
    for stream in [torch.cuda.Stream() for _ in range(8)] * passes:
        with torch.cuda.stream(stream), torch.no_grad():
            model(inputs).sum().item()
elif scene == "graph":
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(inputs)
        with torch.cuda.graph(graph):
            output = model(inputs).sum()
    print(repeat(lambda: graph.replay() or output))
elif scene == "profiler":
    with torch.profiler.profile() as profile:
        repeat(step)
    print(sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events()))
elif scene == "compile":
    compiled = torch.compile(model)
    print(repeat(lambda: step(network=compiled)))
elif scene == "loader":
    batches = iter(torch.utils.data.DataLoader(torch.randn(32 * passes, 64), 32, num_workers=2, pin_memory=True))
    print(repeat(lambda: step(next(batches).cuda())))
elif scene == "fill":
    try:
        while len(kept) < passes:
            kept.append(torch.zeros(1 << 22, device="cuda"))
    except torch.OutOfMemoryError:
        print(len(kept))
        kept.clear()
    torch.cuda.empty_cache()
    step()
elif scene == "time":
    for _ in range(100):
        step()
    start = time.perf_counter()
    repeat(step)
    print("seconds", (time.perf_counter() - start) / passes)
