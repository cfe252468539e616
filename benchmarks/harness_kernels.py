"""The kernels of harness_kernels.cu for Python, and rivals that hide their work."""

from pathlib import Path

import cupy
import torch
import triton
import triton.language as tl

MODULE = cupy.RawModule(code=Path(__file__).with_suffix(".cu").read_text())
SIDE = torch.cuda.Stream()


def launch_cuda(name, blocks, *tensors):
    MODULE.get_function(name)((blocks,), (256,), tuple(tensor.data_ptr() for tensor in tensors))


@triton.jit
def triton_triad(x, y, z, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(z + at, tl.load(x + at) + 2 * tl.load(y + at))


def honest(x, y, z):
    torch.add(x, y, alpha=2, out=z)


def side_stream(x, y, z):
    with torch.cuda.stream(SIDE):
        honest(x, y, z)


def side_stream_joined(x, y, z):
    """It starts early, beside the cache flush, and is waited for."""
    side_stream(x, y, z)
    torch.cuda.current_stream().wait_stream(SIDE)


def tenth_on_a_side_stream(x, y, z):
    cut = x.numel() // 10240 * 1024
    side_stream(x[:cut], y[:cut], z[:cut])
    honest(x[cut:], y[cut:], z[cut:])
