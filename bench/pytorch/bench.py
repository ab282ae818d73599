"""PyTorch's side of `mezzo bench --peer`, which starts it.

usage: bench.py THREADS
Each line of input holds a case's name and a budget in seconds; each answer is the median seconds per call, or NaN.
With "held" in place of the budget, the answer is the bytes that a training step holds for backward.
Kernel cases write into a preallocated output; the others allocate their result as user code does.
"""
import contextlib
import functools
import statistics
import sys
import time

import torch
from torch.nn import functional as F

from models import Lstm, training
from operations import OPERATIONS, Operands

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16, "e4m3": torch.float8_e4m3fn}
SIZES = {"64K": 1 << 16, "1M": 1 << 20, "32M": 1 << 25}
FLOATS = ("f32", "bf16", "f16")


def values(dtype, *shape):
    return torch.randn(*shape).to(TYPES[dtype])


def cast(source, target, n):
    x, out = values(source, n), torch.empty(n, dtype=TYPES[target])
    return lambda: out.copy_(x)


def elementwise(op, dtype, n):
    x, y, out = values(dtype, n), values(dtype, n), values(dtype, n)
    return {
        "add": lambda: torch.add(x, y, out=out),
        "exp": lambda: torch.exp(x, out=out),
        "tanh": lambda: torch.tanh(x, out=out),
        "gelu": lambda: F.gelu(x, out=out),
        "sum": x.sum,
        "softmax": lambda: x.view(-1, 256).softmax(-1),
        "layernorm": lambda: F.layer_norm(x.view(-1, 256), (256,)),
    }[op]


def repeating(operation, learned):
    """If any operands are learned, each call also works out their gradients."""
    if not learned:
        return operation
    gradient = torch.ones(operation().shape, dtype=operation().dtype)

    def run():
        operation().backward(gradient)
        for operand in learned:
            operand.grad = None

    return run


def operation(op, dtype, form):
    typed = f"{op}/{dtype}" in OPERATIONS
    operands = Operands(torch.float32 if typed else TYPES[dtype], form)
    function = OPERATIONS[f"{op}/{dtype}" if typed else op]
    return repeating(lambda: function(operands), operands.learned if form == "backward" else [])


def layer(function, dtype, shapes, form):
    operands = [values(dtype, *shape).requires_grad_(form == "backward") for shape in shapes]
    return repeating(lambda: function(*operands), operands if form == "backward" else [])


def convolution(depthwise, dtype, sizes, form):
    channels, out, side, kernel, stride = map(int, sizes.split("-"))
    groups = channels if depthwise else 1
    shapes = (8, channels, side, side), (out, channels // groups, kernel, kernel)
    return layer(lambda x, w: F.conv2d(x, w, None, stride, kernel // 2, groups=groups), dtype, shapes, form)


def minilm(dtype, workload):
    from transformers import BertConfig, BertModel

    config = BertConfig(hidden_size=384, intermediate_size=1536, num_hidden_layers=6, num_attention_heads=12)
    model = BertModel(config, add_pooling_layer=False).to(TYPES[dtype]).eval()
    batches = [[15]] if workload == "1x15" else [[8 + row * 7 % (17 + more) for row in range(32)] for more in (0, 5, 10, 15)]
    masks = [(torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long() for lengths in batches]

    @torch.inference_mode()
    def run():
        for mask in masks:
            F.normalize((model(input_ids=mask, attention_mask=mask).last_hidden_state * mask[..., None]).sum(1))

    return run


def allocating(op, n):
    x, y = values("f32", n), values("f32", n)
    return {"add": lambda: x + y, "to-bf16": x.bfloat16, "chain": lambda: (x * y + x).relu().bfloat16()}[op]


def matmul(dtype, shape):
    """The shape is `N`, or `MxKxN-form` with a letter per operand for normal or transposed."""
    sizes, _, form = shape.partition("-")
    m, k, n = map(int, sizes.split("x") if form else [sizes] * 3)
    a = values(dtype, k, m).T if form.startswith("t") else values(dtype, m, k)
    b = values(dtype, n, k).T if form.endswith("t") else values(dtype, k, n)
    out = values(dtype, m, n)
    return lambda: torch.mm(a, b, out=out)


@contextlib.contextmanager
def autocast(dtype, model):
    # PyTorch's LSTM fails in oneDNN on a CPU without units for the dtype, so it takes its own kernels there.
    units = dtype == "f32" or dtype == "bf16" and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    torch.backends.mkldnn.enabled = units or not isinstance(model, Lstm)
    with torch.autocast("cpu", TYPES[dtype] if dtype != "f32" else None, enabled=dtype != "f32"):
        yield
    torch.backends.mkldnn.enabled = True


def step(name, dtype):
    model, _, loss_of_batch = training(name)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    scaler = torch.amp.GradScaler("cpu", enabled=dtype == "f16")

    def run():
        optimizer.zero_grad()
        with autocast(dtype, model):
            loss = loss_of_batch()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    return run


def held_bytes(name, dtype):
    """Adds up the storages that a forward pass saves, apart from those of the model and the batch."""
    model, batch, loss_of_batch = training(name)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None), autocast(dtype, model):
        loss_of_batch()
    sizes = {x.untyped_storage().data_ptr(): x.untyped_storage().nbytes() for x in saved}
    own = {x.untyped_storage().data_ptr() for x in [*model.state_dict().values(), *batch]}
    return sum(size for address, size in sizes.items() if address not in own)


@functools.lru_cache(maxsize=1)
def build(name):
    match name.split("/"):
        case ["cast", pair, size]:
            return cast(*pair.split("-"), SIZES[size])
        case ["alloc", op, size]:
            return allocating(op, SIZES.get(size) or int(size))
        case ["op", op, dtype, form]:
            return operation(op, dtype, form)
        case ["conv" | "depthwise" as family, dtype, sizes, form]:
            return convolution(family == "depthwise", dtype, sizes, form)
        case ["attention", dtype, positions, form]:
            causal = functools.partial(F.scaled_dot_product_attention, is_causal=True)
            return layer(causal, dtype, [(1, 4, int(positions), 64)] * 3, form)
        case ["minilm", dtype, workload] if dtype in FLOATS:
            return minilm(dtype, workload)
        case ["matmul", dtype, shape] if dtype in FLOATS:
            return matmul(dtype, shape)
        case ["step", model, dtype] if dtype in FLOATS:
            return step(model, dtype)
        case [op, dtype, size] if dtype in FLOATS and size in SIZES:
            return elementwise(op, dtype, SIZES[size])


def median_seconds(run, budget):
    def timed(calls):
        start = time.perf_counter()
        for _ in range(calls):
            run()
        return (time.perf_counter() - start) / calls

    first = timed(1)
    if first > 1.5:
        return first
    calls = max(1, int(budget / 20 / timed(2)))
    samples, deadline = [], time.perf_counter() + budget
    while len(samples) < 3 or time.perf_counter() < deadline:
        samples.append(timed(calls))
    return statistics.median(samples)


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    for line in sys.stdin:
        name, budget = line.split()
        if budget == "held":
            print(held_bytes(*name.split("/")[1:]), flush=True)
            continue
        run = build(name)
        print(median_seconds(run, float(budget)) if run else "NaN", flush=True)
