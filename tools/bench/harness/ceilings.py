"""What a device's own libraries reach: a copy, and a square matrix product."""

import functools
from typing import Any

import torch


@functools.cache
def _operands(size: int, dtype: str, device: str) -> list[Any]:
    # Random, because a device multiplies zeros at a higher clock.
    return [torch.randn(size, size, device=device).to(getattr(torch, dtype)) for _ in range(3)]


def copy(size: int, dtype: str, device: str) -> None:
    source, _, target = _operands(size, dtype, device)
    target.copy_(source)


def gemm(size: int, dtype: str, device: str) -> None:
    left, right, product = _operands(size, dtype, device)
    torch.mm(left, right.T, out=product)
