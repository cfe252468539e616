"""The least work and memory traffic of common operations: every operand moves exactly once."""

from dataclasses import dataclass
from typing import Literal

from wavesmith.tools.base.errors import WavesmithError

Operation = Literal["gemm", "attention", "elementwise", "llm_decode"]


@dataclass(frozen=True)
class Work:
    flops: float
    bytes_moved: float
    assumption: str


def gemm(m: int, n: int, k: int, batch: int, size: float) -> Work:
    return Work(2 * batch * m * n * k, batch * (m * k + k * n + m * n) * size, "A and B read once, C written once.")


def attention(
    batch: int, heads: int, kv_heads: int, queries: int, keys: int, head_dim: int, causal: bool, size: float
) -> Work:
    if heads % kv_heads:
        raise WavesmithError(f"heads ({heads}) must be a multiple of kv_heads ({kv_heads}).")
    # The queries are the last of the keys, so the mask removes a triangle.
    seen = min(queries, keys)
    pairs = seen * keys - seen * (seen - 1) // 2 if causal else queries * keys
    moved = 2 * batch * head_dim * (heads * queries + kv_heads * keys) * size
    return Work(4 * batch * heads * pairs * head_dim, moved, "Fused forward pass: scores never reach memory.")


def elementwise(elements: int, inputs: int, size: float) -> Work:
    return Work(elements, elements * (inputs + 1) * size, "Each input read once; one operation and one output each.")


def llm_decode(parameters: float, batch: int, weight_size: float, kv_cache_bytes: float) -> Work:
    return Work(
        2 * parameters * batch,
        parameters * weight_size + batch * kv_cache_bytes,
        "One step: every active weight and each sequence's KV cache read once.",
    )
