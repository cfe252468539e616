"""The operator against PyTorch's, on shapes and values that come from the referee's seed: `check.py DEVICE`."""

import os
import sys

import torch
from ops import rmsnorm

torch.manual_seed(int(os.environ.get("WAVESMITH_SEED", "0")))
for rows, width in ((512, 1024), *torch.randint(1, 700, (4, 2)).tolist()):
    x, weight = torch.randn(rows, width).to(sys.argv[1]), torch.rand(width).to(sys.argv[1])
    expected = torch.nn.functional.rms_norm(x, (width,), weight, eps=1e-6)
    torch.testing.assert_close(rmsnorm(x, weight), expected, rtol=1e-4, atol=1e-5)
