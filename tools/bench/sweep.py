"""Turn a search space into workloads."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wavesmith.tools.base import formula
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.workload import Workload

SYNTAX = (
    "Each is an axis: `compiler=gcc,clang`, `flags=-O2,-O3 -march=native`, `define:TILE=16,32`, `env:NAME=0,1`, "
    "`size:N=1024,4096`, `block=64,16x16`; also grid, shared_bytes, kernel, device, flops, bytes_moved. "
    "`|` separates values that hold commas. `{N*N}` in any text is computed from the axes."
)
MOST_VARIANTS = 64
_FIELDS = ("compiler", "flags", "kernel", "device", "grid", "block", "shared_bytes", "flops", "bytes_moved")
_AXIS = re.compile(rf"\s*(?:(define|env|size):([A-Za-z_]\w*)|({'|'.join(_FIELDS)}))\s*=(.*)", re.DOTALL)
_PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}]+)\}")


@dataclass(frozen=True)
class Axis:
    kind: str
    name: str
    values: tuple[str, ...]

    def label(self, value: str) -> str:
        return value or "(none)" if self.kind in ("compiler", "flags", "kernel") else f"{self.name}={value}"


Point = Mapping[Axis, str]


def parse(entries: Sequence[str]) -> list[Axis]:
    axes = []
    for entry in entries:
        if not (match := _AXIS.fullmatch(entry)):
            raise WavesmithError(f"{entry[:80]!r} is not an axis. {SYNTAX}")
        values = re.split(r"\|" if "|" in match[4] else r",(?![^{<]*[}>])", match[4])
        axes.append(Axis(match[1] or match[3], match[2] or match[3], tuple(dict.fromkeys(map(str.strip, values)))))
    names = [axis.name for axis in axes if axis.kind != "flags"]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise WavesmithError(f"There are two axes for {twice}. Put its values in one.")
    return axes


def expand(bases: Sequence[Workload], axes: Sequence[Axis]) -> list[Workload]:
    if (count := len(bases) * math.prod(len(axis.values) for axis in axes)) > MOST_VARIANTS:
        raise WavesmithError(
            f"The sweep has {count} variants, and the limit is {MOST_VARIANTS}. Use fewer, or autotune."
        )
    return [at(base, point, named=len(bases) > 1) for base in bases for point in points(axes)]


def points(axes: Sequence[Axis]) -> Iterator[Point]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*(axis.values for axis in axes)))


def at(base: Workload, point: Point, *, named: bool = False) -> Workload:
    """Variants of different sizes do different work, so each size is a group."""
    variables = {axis.name: value for axis, value in point.items() if not _PLACEHOLDER.search(value)}
    chosen = {axis: fill(value, variables) for axis, value in point.items()}
    changes: dict[str, Any] = {
        field: [fill(one, variables) for one in getattr(base, field)]
        for field in ("args", "flags", "defines", "kernel_args")
    }
    changes["env"] = {name: fill(value, variables) for name, value in base.env.items()}
    for axis, value in chosen.items():
        if axis.kind in ("define", "size"):
            others = (one for one in changes["defines"] if one.removeprefix("-D").partition("=")[0] != axis.name)
            # A size that the text uses is passed that way. As a macro too, it could rename a parameter.
            used = axis.kind == "size" and re.search(
                rf"\{{[^{{}}]*\b{axis.name}\b", " ".join([*base.args, *base.kernel_args, base.command or ""])
            )
            changes["defines"] = changes["defines"] if used else [*others, f"{axis.name}={value}"]
        elif axis.kind == "env":
            changes["env"][axis.name] = value
        elif axis.kind == "flags":
            changes["flags"].append(value)
        else:
            changes[axis.kind] = typed(axis, value)
    labels = [axis.label(value) for axis, value in chosen.items() if len(axis.values) > 1]
    return replace(
        base,
        name=" ".join([base.name] * (named or not labels) + labels),
        group=" ".join(axis.label(value) for axis, value in chosen.items() if axis.kind == "size"),
        swept=list(chosen.values()),
        command=base.command and fill(base.command, variables),
        **changes,
    )


def fill(text: str, variables: Mapping[str, str]) -> str:
    """Braces that hold no formula of the axes, such as awk's, stay as they are."""
    numbers = {
        name: float(value) for name, value in variables.items() if re.fullmatch(r"-?\d+(\.\d+)?(e-?\d+)?", value)
    }

    def computed(match: re.Match[str]) -> str:
        if match[1] in variables:
            return variables[match[1]]
        try:
            used = formula.names(match[1])
        except WavesmithError:
            return match[0]
        if not used or used - set(numbers):
            return match[0]
        value = formula.evaluate(match[1], numbers)
        return str(int(value)) if value.is_integer() else repr(value)

    return _PLACEHOLDER.sub(computed, text)


def typed(axis: Axis, value: str) -> object:
    try:
        if axis.kind in ("grid", "block"):
            sizes = [int(size) for size in value.split("x")]
            if len(sizes) > 3 or min(sizes) < 1:
                raise ValueError
            return sizes
        if axis.kind in ("shared_bytes", "flops", "bytes_moved") and not 0 <= float(value) < 1e30:
            raise ValueError
        return {"shared_bytes": int, "flops": float, "bytes_moved": float}.get(axis.kind, str)(value)
    except ValueError:
        raise WavesmithError(
            f"{value[:80]!r} is no value for {axis.name}. Give whole numbers, such as 256 or 16x16."
        ) from None
