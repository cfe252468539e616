"""The `matrix_instructions` tool."""

from typing import Annotated

from pydantic import Field

from wavesmith.knowledge import hardware
from wavesmith.tools.base.results import Evidence, Limit, Offset, Result
from wavesmith.tools.hardware import lookup

Extent = Annotated[int | None, Field(ge=1, description="Keep instructions whose shape divides this tile extent.")]
_MIXED_FORMATS = {"f8f6f4": ("fp8", "fp6", "fp4")}


class Instruction(Result):
    name: str
    builtin: str
    m: int
    n: int
    k: int
    in_type: str
    out_type: str
    blocks: int
    sparse: bool
    cycles: int
    ops_per_cycle_per_cu: int


class MatrixInstructions(Result):
    evidence: Evidence = "documented"
    arch: str
    total: int
    instructions: list[Instruction]
    example: str | None
    notes: list[str]


def matrix_instructions(
    arch: lookup.Arch,
    dtype: Annotated[str | None, Field(description="Input type: fp16, bf16, fp8, int8, ...")] = None,
    m: Extent = None,
    n: Extent = None,
    k: Extent = None,
    limit: Limit = 46,
    offset: Offset = 0,
) -> MatrixInstructions:
    """A target's MFMA or WMMA instructions with their builtins, best first, and HIP code that calls the first."""
    target = lookup.target(arch)
    wanted = lookup.dtype(dtype) if dtype else None
    offered = [
        row for row in hardware.matrix_instructions() if row["family"] == (target.matrix_family or target.family)
    ]
    typed = [row for row in offered if not wanted or wanted in _input_types(row)]
    tile = {axis: extent for axis, extent in (("m", m), ("n", n), ("k", k)) if extent}
    fitting = [row for row in typed if all(extent % int(row[axis]) == 0 for axis, extent in tile.items())]

    def rank(row: dict[str, str]) -> tuple[object, ...]:
        exact = len(tile) == 3 and all(int(row[axis]) == extent for axis, extent in tile.items())
        special = (row["sparse"] == "1", row["blocks"] != "1")
        rare = (row["out_type"] in ("fp16", "bf16"), "bf8" in row["name"], "scale" in row["name"])
        # At equal rates AMD finds 16x16 usually faster than 32x32.
        return special, not exact, -int(row["ops_per_cycle_per_cu"]), rare, row["m"] != "16"

    page = sorted(fitting, key=rank)[offset : offset + limit]
    notes = []
    if not offered:
        notes.append(f"{target.name} has no matrix unit. Use vector or dot-product instructions.")
    elif not typed:
        types = ", ".join(sorted({name for row in offered for name in _input_types(row)}))
        notes.append(f"{target.name} has no {wanted} matrix instruction. It has: {types}.")
    elif not fitting:
        shapes = ", ".join(sorted({f"{row['m']}x{row['n']}x{row['k']}" for row in typed}))
        notes.append(f"No shape divides that tile. Pad it to a multiple of one of: {shapes}.")
    if any("fp8" in _input_types(row) for row in page):
        notes.append(f"fp8 on {target.name} is {target.fp8_format}.")
    if any(row["in_type"] in _MIXED_FORMATS for row in page):
        notes.append("f8f6f4 is timed for fp8, and runs twice as fast when neither input is. Arguments 4 and 5 choose.")
    return MatrixInstructions(
        arch=target.name,
        total=len(fitting),
        instructions=[Instruction.model_validate(row, extra="ignore") for row in page],
        example=example(page[0]) if page else None,
        notes=notes,
    )


def example(row: dict[str, str]) -> str:
    """A device function that issues the instruction once."""
    aliases = []
    for operand in "abc":
        element, _, count = row[operand].partition("x")
        vector = f" __attribute__((ext_vector_type({count})))" if count else ""
        aliases.append(f"using {operand.upper()} = {element}{vector};\n")
    index = ", int index" if row["sparse"] == "1" else ""
    return (
        f"{''.join(aliases)}__device__ C mma(A a, B b, C c{index}) {{ return {row['builtin']}({row['arguments']}); }}"
    )


def _input_types(row: dict[str, str]) -> tuple[str, ...]:
    return _MIXED_FORMATS.get(row["in_type"]) or (lookup.dtype(row["in_type"]),)
