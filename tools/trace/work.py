"""The FLOPs and the least memory traffic of an operator, from its arguments. docs/traces.md lists the formulas."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wavesmith.tools.trace import tensors
from wavesmith.tools.trace.events import Detail
from wavesmith.tools.trace.tensors import Argument

MATRIX_CATEGORIES = ("gemm", "attention", "convolution")
WRAPPERS = ("aten::matmul", "aten::linear", "aten::scaled_dot_product_attention")
"""They call other operators, which say more where the trace has them."""


@dataclass(frozen=True)
class Work:
    flops: float | None = None
    bytes: float | None = None
    dtype: str | None = None
    remark: str = ""
    """What, besides the shapes, the work depends on."""


Model = Callable[[str, list[Argument]], Work]


def _tensors(given: list[Argument]) -> list[Argument]:
    return [one for one in given if one.shape and one.elements]


def _gemm(name: str, given: list[Argument]) -> Work:
    biased = "add" in name
    left, right = given[biased : biased + 2]
    *batch, m, k = left.shape
    n = right.shape[-1] if len(right.shape) > 1 else 1
    if "gemm_a" in name:  # AITER's weights are N by K.
        n = right.shape[0]
    elif k != right.shape[-2 if len(right.shape) > 1 else 0]:
        return Work()
    outputs = math.prod(np.broadcast_shapes(tuple(batch), right.shape[:-2])) * m * n
    # Eight-bit inputs give a wider result.
    width = 4 if name.endswith("_int_mm") else max(left.width, 2)
    moved = left.bytes + right.bytes + outputs * width + (given[0].bytes if biased else 0)
    return Work(2 * outputs * k + outputs * biased, moved, left.dtype)


def _linear(name: str, given: list[Argument]) -> Work:
    source, weight, *bias = _tensors(given)
    transposed = Argument(weight.shape[::-1], weight.dtype)
    return _gemm("addmm" if bias else name, [*bias, source, transposed])


def _attention(name: str, given: list[Argument]) -> Work:
    backward = "backward" in name
    query, key, value = given[backward : backward + 3]
    # PyTorch's own operators put heads before tokens. The flash-attention package, and what wraps it, do not.
    heads_first = "scaled_dot_product" in name
    batch, heads, queries = (query.shape[axis] for axis in ((0, 1, 2) if heads_first else (0, 2, 1)))
    keys, depth = key.shape[2 if heads_first else 1], query.shape[3] + value.shape[3]
    # In every signature, the causal flag is the first boolean after the dropout probability.
    scalars = [one.scalar for one in given]
    dropout = next((index for index, scalar in enumerate(scalars) if re.fullmatch(r"\d\.\d*", scalar)), len(scalars))
    causal = next((scalar for scalar in scalars[dropout:] if scalar in ("True", "False")), "") == "True"
    side = min(queries, keys)
    # PyTorch aligns the mask to the first key, flash-attention to the last.
    beyond = (queries - side) * keys if heads_first else (keys - side) * queries
    pairs = side * side / 2 + beyond if causal else queries * keys
    moved = query.bytes + key.bytes + value.bytes + batch * heads * queries * value.shape[3] * query.width
    flops = 2 * batch * heads * pairs * depth
    return Work(flops * (2.5 if backward else 1), moved * (2 if backward else 1), query.dtype, "causal" * causal)


def _convolution(_name: str, given: list[Argument]) -> Work:
    image, weight, bias, stride, padding, dilation, transposed, extra, groups = given[:9]
    axes = len(image.shape) - 2
    steps = [(one.integers * axes)[:axes] for one in (stride, padding, dilation, extra)]
    sizes = list(zip(image.shape[2:], weight.shape[2:], *steps, strict=True))
    if transposed.scalar == "True":
        area = math.prod((n - 1) * s - 2 * p + d * (k - 1) + e + 1 for n, k, s, p, d, e in sizes)
        channels, positions = weight.shape[1] * groups.integers[0], math.prod(image.shape[2:])
    else:
        area = math.prod((n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d, _ in sizes)
        channels, positions = weight.shape[0], area
    moved = sum(one.bytes for one in _tensors([image, weight, bias])) + image.shape[0] * channels * area * image.width
    remark = f"stride {steps[0][0]}" if steps[0][0] > 1 else ""
    return Work(2 * image.shape[0] * positions * weight.elements, moved, image.dtype, remark)


def _convolution_backward(_name: str, given: list[Argument]) -> Work:
    gradient, image, weight = given[:3]
    of_image, of_weight = (flag == "True" for flag in re.findall("True|False", given[10].scalar)[:2])
    positions = math.prod((image if given[7].scalar == "True" else gradient).shape[2:])
    moved = gradient.bytes + (image.bytes + weight.bytes) * (of_image + of_weight)
    flops = 2 * image.shape[0] * positions * weight.elements * (of_image + of_weight)
    return Work(flops, moved, image.dtype, "" if of_image and of_weight else "one gradient")


def _norm(_name: str, given: list[Argument]) -> Work:
    first = _tensors(given)[0]
    return Work(5 * first.elements, sum(one.bytes for one in _tensors(given)) + first.bytes, first.dtype)


def _with_outputs_given(_name: str, given: list[Argument]) -> Work:
    """Custom operators that take their output as an argument."""
    found = _tensors(given)
    return Work(max(one.elements for one in found), sum(one.bytes for one in found), found[0].dtype)


def _inductor(name: str, given: list[Argument]) -> Work:
    """The last arguments count the elements. A tensor that is larger is only partly touched."""
    counts = [one.integers[0] for one in given[-1 if "_poi_" in name else -2 :] if one.integers]
    elements = math.prod(counts) if counts else max(one.elements for one in given)
    found = _tensors(given)
    return Work(elements, sum(min(one.bytes, elements * one.width) for one in found), found[0].dtype)


def _reduction(name: str, given: list[Argument]) -> Work:
    source = given[0]
    axes = given[1].integers if len(given) > 1 and "norm" not in name else []
    kept = source.elements / math.prod(source.shape[axis] for axis in axes) if axes else 1
    return Work(
        source.elements, source.bytes + (source.elements if "cum" in name else kept) * source.width, source.dtype
    )


def _elementwise(name: str, given: list[Argument]) -> Work:
    found = _tensors(given)
    elements = math.prod(np.broadcast_shapes(*(one.shape for one in found)))
    widest = max(found, key=lambda one: one.width)
    result = 1 if re.search(r"::(eq|ne|[lg][te]|logical_\w+|is(nan|inf))$", name) else widest.width
    only_written = re.search(r"::(copy|fill|zero|normal|uniform)_$", name)
    moved = sum(one.bytes for one in found) + (0 if only_written else elements * result)
    return Work(0 if only_written else elements, moved, widest.dtype)


_ELEMENTWISE = (
    "add|sub|rsub|mul|div|neg|abs|pow|sqrt|rsqrt|exp|log|sin|cos|tanh|erf|sigmoid|reciprocal|relu|gelu|silu|mish|elu"
    "|leaky_relu|hardtanh|hardswish|softplus|threshold|clamp(_min|_max)?|minimum|maximum|where|masked_fill|addcmul"
    r"|addcdiv|lerp|copy|fill|zero|normal|uniform|eq|ne|[lg][te]|logical_\w+|bitwise_\w+|is(nan|inf)|floor|round|sign"
)
_MODELS: list[tuple[str, str, Model]] = [
    (
        "gemm",
        r"aten::(b?mm|addmm|baddbmm|_addmm_activation|mv|addmv|_scaled_mm|_int_mm)|aiter::gemm_a(8w8|16w16)\w*",
        _gemm,
    ),
    ("gemm", "aten::matmul", _gemm),
    ("gemm", "aten::linear", _linear),
    ("attention", "aten::scaled_dot_product_attention", _attention),
    ("attention", r"aten::_scaled_dot_product_(flash|efficient|cudnn)_attention(_backward)?", _attention),
    (
        "attention",
        r"(aten::_flash_attention|flash_attn::_flash_attn)_(for|back)ward|aiter::(mha|fmha_v3)_fwd",
        _attention,
    ),
    ("convolution", "aten::convolution", _convolution),
    ("convolution", "aten::convolution_backward", _convolution_backward),
    ("norm", r"aten::((native|cudnn|miopen)_(layer|batch|group)_norm|_fused_rms_norm)(_backward)?", _norm),
    ("norm", r"aten::_(log_)?softmax(_backward_data)?|aiter::_groupnorm_run", _norm),
    ("norm", r"(_C|aiter|sgl_kernel)::(fused_)?(add_)?rms_?norm", _with_outputs_given),
    ("elementwise", r"(_C|aiter|sgl_kernel)::(silu|gelu(_tanh)?)_and_mul", _with_outputs_given),
    ("elementwise", r"triton_poi_\w+", _inductor),
    ("reduction", r"triton_(red|per)_\w+", _inductor),
    (
        "reduction",
        r"aten::(sum|mean|a?max|a?min|argmax|argmin|prod|all|any|var|std|(linalg_vector_)?norm|cumsum)",
        _reduction,
    ),
    ("elementwise", rf"aten::({_ELEMENTWISE})(_|_backward)?", _elementwise),
]


def category(operator: str) -> str | None:
    return next((found for found, pattern, _ in _MODELS if re.fullmatch(pattern, operator)), None)


def of(operator: str, detail: Detail) -> Work:
    """Unknown, where there is no model or the arguments do not fit it."""
    if detail.flops:
        return Work(detail.flops, detail.bytes, detail.dtype)
    model = next((found for _, pattern, found in _MODELS if re.fullmatch(pattern, operator)), None)
    try:
        work = model(operator, tensors.arguments(detail)) if model else Work()
    except (IndexError, ValueError, ZeroDivisionError, OverflowError):
        return Work()
    return Work(work.flops, work.bytes if work.bytes and work.bytes > 0 else None, work.dtype, work.remark)
