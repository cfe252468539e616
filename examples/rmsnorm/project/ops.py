"""The custom operator, for PyTorch."""

import ctypes
from pathlib import Path

import torch

_library = ctypes.CDLL(str(Path(__file__).with_name("librmsnorm.so")))


def rmsnorm_into(x: torch.Tensor, weight: torch.Tensor, y: torch.Tensor, rows: int, width: int) -> None:
    _library.launch_rmsnorm(*(ctypes.c_void_p(one.data_ptr()) for one in (x, weight, y)), rows, width)


def rmsnorm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    with torch.profiler.record_function("rmsnorm"):
        rmsnorm_into(x, weight, y := torch.empty_like(x), *x.shape)
    return y
