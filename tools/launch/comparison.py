"""Compare a kernel's output with a reference's."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from wavesmith.tools.launch.description import Argument
from wavesmith.tools.launch.inputs import Array

# Room for another order of summation in float32 and float64, and for a few roundings in the narrow types.
_RELATIVE = {"float64": 1e-10, "float32": 1e-4, "float16": 4e-3, "bfloat16": 2e-2}
_FLOAT8 = 0.13


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float


@dataclass(frozen=True)
class Errors:
    elements: int
    wrong: int
    exact: bool
    max_absolute: float
    max_relative: float
    max_ulp: int
    worst_index: int
    expected: str
    actual: str


def tolerance(
    output: Argument, others: Iterable[Argument], expected: Array, relative: float | None, absolute: float | None
) -> Tolerance:
    """By the coarsest type in the computation, and by the output's scale, because sums cancel. Integers are exact."""
    if relative is None:
        inherited = (
            _RELATIVE.get(one.dtype, _RELATIVE["bfloat16"]) for one in others if one.is_float and one.access != "scalar"
        )
        relative = max([_RELATIVE.get(output.dtype, _FLOAT8), *inherited]) if output.is_float else 0
    if absolute is None:
        sizes = np.abs(_wide(expected))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        # The median, so that a few huge values cannot excuse errors in the rest.
        absolute = relative * float(np.median(sizes)) if sizes.size else 0
    return Tolerance(relative, absolute)


def same_bits(first: Array, second: Array) -> Array:
    return np.asarray(_bits(first) == _bits(second))


def acceptable(expected: Array, actual: Array, allowed: Tolerance) -> Array:
    """For each element. NaN matches NaN, and an infinity only itself."""
    if not (allowed.relative or allowed.absolute) and expected.dtype.kind in "iub":
        return same_bits(expected, actual)
    return np.asarray(np.isclose(_wide(actual), _wide(expected), allowed.relative, allowed.absolute, equal_nan=True))


def errors(expected: Array, actual: Array, allowed: Tolerance) -> Errors:
    identical, wrong = same_bits(expected, actual), ~acceptable(expected, actual, allowed)
    with np.errstate(all="ignore"):
        wanted, given = _wide(expected), _wide(actual)
        settled = identical | (np.isnan(wanted) & np.isnan(given))
        distance = np.where(settled, 0, np.nan_to_num(np.abs(given - wanted), nan=np.inf, posinf=np.inf))
        relative = np.where((wanted != 0) & np.isfinite(wanted), distance / np.abs(wanted), 0)
    worst = int(np.argmax(np.where(wrong, distance + 1, 0) if wrong.any() else distance))
    ours, theirs = _ordered(expected), _ordered(actual)
    steps = np.where(settled, np.uint64(0), np.maximum(ours, theirs) - np.minimum(ours, theirs))
    return Errors(
        elements=expected.size,
        wrong=int(wrong.sum()),
        exact=bool(identical.all()),
        max_absolute=float(distance.max()),
        max_relative=float(relative.max()),
        max_ulp=int(steps.max()),
        worst_index=worst,
        expected=str(expected[worst]),
        actual=str(actual[worst]),
    )


def _wide(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64)


def _bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def _ordered(values: Array) -> Array:
    """Unsigned integers that rise with the values, one step for each that the type can hold."""
    bits, sign = _bits(values).astype(np.uint64), np.uint64(1 << (8 * values.itemsize - 1))
    if values.dtype.kind in "iub":
        return bits ^ sign if values.dtype.kind == "i" else bits
    return np.where(bits & sign, sign - (bits ^ sign), sign + bits)
