"""What nvcc accepts and clang does not."""

import re

from wavesmith.tools.port.project import Project
from wavesmith.tools.port.source import Source

_LAUNCH = re.compile(r"<\s*<\s*<(?![<=])")
_LAUNCH_END = re.compile(r">\s*>\s*>(?=\s*\()")
_VECTOR = r"(?:u?(?:char|short|int|long|longlong)|float|double)[1-4]"
_CLASHING_OPERATOR = re.compile(
    rf"\boperator\s*(?:(?:[-+*/%&|^=!]|<<|>>)=|[-+*/%&|^~])\s*\((?:[^,()]{{0,60}},)?\s*(?:const\s+)?{_VECTOR}\b"
)
_SCALAR = r"(?:const\s+)?(?P<{}>float|double|u?int|unsigned(?: int)?)\b[\s&]*\w*"
_OPERAND = rf"(?:const\s+)?(?P<{{}}>{_VECTOR})\b[\s&]*\w*"
_WITH_A_SCALAR = re.compile(
    rf"operator\s*(?P<op>[-+*/%]=?)\s*\(\s*(?:{_OPERAND.format('vector')}\s*,\s*{_SCALAR.format('right')}"
    rf"|{_SCALAR.format('left')}\s*,\s*{_OPERAND.format('second')})\s*\)\s*\{{"
)
_OWN_ATOMIC = re.compile(
    r"\b(?:float|double|void)\s+(?=atomic(?:Add|Sub|Min|Max|Exch|CAS)\s*\(\s*(?:float|double)\s*\*)"
)
_ERROR_OVERLOADS = re.compile(r"\b(\w+)\s*\(\s*(cudaError_t|CUresult)\s+\w+\s*\)\s*\{")
_PREFERRED = '__attribute__((enable_if(true, ""))) '
_DEVICE_FUNCTION = re.compile(r"\b__(?:global|device)__\b[^;{}]{0,2000}\{")


def apply(source: Source, project: Project) -> None:
    if project.uses_cuda(source) or source.name.endswith((".cu", ".cuh")):
        _launches(source)
    if "operator" in source.words and not project.is_hip(source):
        _vector_operators(source, project)
    if "atomic" in source.code and not project.is_hip(source):
        _own_atomics(source)
    if {"cudaError_t", "CUresult"} <= source.words:
        _merged_overloads(source)


def _launches(source: Source) -> None:
    device_bodies = None
    for launch in _LAUNCH.finditer(source.code):
        end = _LAUNCH_END.search(source.code, launch.end(), launch.end() + 1000)
        if not end or source.before(launch.start()).rstrip().endswith("operator"):
            continue
        for chevrons, joined in ((launch, "<<<"), (end, ">>>")):
            if chevrons[0] != joined:
                source.replace(*chevrons.span(), joined)
        if launch[0] != "<<<" or end[0] != ">>>":
            source.fixed(launch.start(), "launch_syntax", "Clang needs the chevrons of a launch without spaces.")
        if device_bodies is None:
            functions = (one for one in _DEVICE_FUNCTION.finditer(source.code) if "#" not in one[0])
            device_bodies = {one.end() - 1 for one in functions}
        if _is_inside(source, launch.start(), device_bodies):
            message = "A kernel launches a kernel here, and HIP has no dynamic parallelism."
            source.report(
                launch.start(), "dynamic_parallelism", message, "Queue the work, and launch it from the host."
            )


def _is_inside(source: Source, offset: int, bodies: set[int]) -> bool:
    opening = source.enclosing(offset)
    for _ in range(64):
        if opening is None or opening in bodies:
            break
        opening = source.enclosing(opening)
    return opening in bodies


def _vector_operators(source: Source, project: Project) -> None:
    """HIP's vector types have these operators, which tie with the project's. The attribute breaks the tie."""
    for found in _CLASHING_OPERATOR.finditer(source.code):
        vector = re.findall(_VECTOR, found[0])[0]
        if "enable_if(true" not in source.before(found.start(), 50) and not project.defines(vector):
            source.replace(found.start(), found.start(), _PREFERRED)
            source.fixed(
                found.start(), "vector_operator", f"HIP's {vector} has this operator too. The project's is used."
            )
            _take_any_scalar(source, found.start())


def _take_any_scalar(source: Source, offset: int) -> None:
    found = _WITH_A_SCALAR.match(source.code, offset)
    if not found or not (end := source.brackets.get(found.end() - 1)):
        return
    if re.search(r"\b(?:friend|template)\b[^;{}]*$", source.before(offset, 200)):
        return
    vector = f"{found['vector']}&" if found["op"].endswith("=") else f"const {found['vector'] or found['second']}&"
    types = (
        f"RIGHT({found['op']}, {vector}, {found['right']})"
        if found["right"]
        else f"LEFT({found['op']}, {found['left']}, {vector})"
    )
    source.replace(end + 1, end + 1, f" WAVESMITH_ANY_SCALAR_{types}")
    source.parts.add("compat_vectors.h")


def _own_atomics(source: Source) -> None:
    """Projects write the atomics on floats that CUDA lacks. HIP has them, and the attribute tells the two apart."""
    for found in _OWN_ATOMIC.finditer(source.code):
        source.replace(found.end(), found.end(), _PREFERRED)
        source.fixed(found.end(), "own_overload", "HIP has this atomic too. The project's is used.")


def _merged_overloads(source: Source) -> None:
    types: dict[str, str] = {}
    for found in _ERROR_OVERLOADS.finditer(source.code):
        if types.setdefault(found[1], found[2]) != found[2]:
            message = (
                f"cudaError_t and CUresult are both hipError_t, so where both are compiled, "
                f"{found[1]} is defined twice."
            )
            source.report(found.start(), "merged_types", message, "Keep one of the two.")
