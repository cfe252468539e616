"""Replace CUDA's headers, and make explicit the one that nvcc includes by itself."""

import posixpath
import re

from wavesmith.tools.port import vocabulary
from wavesmith.tools.port.project import COMPAT_FOLDER, Project
from wavesmith.tools.port.source import Directive, Include, Source

_HIP_RUNTIME = "<hip/hip_runtime.h>"
_NOT_MANAGED = {"compat_blaslt.h": "hipBLASLt", "miopen/miopen.h": "MIOpen"}
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_INCLUDE_GUARD = re.compile(r"\s*#\s*(?:ifndef\s+|if\s*!\s*defined[\s(]*)(\w+)[\s)]*#\s*define\s+\1\b")


def find_parts(source: Source, project: Project) -> None:
    for include, target in _cuda_headers(source, project):
        if target.startswith("compat_"):
            source.parts.add(target)
        elif include.name.startswith(("cuda_fp16", "cuda_bf16")):
            source.parts.add("compat_half.h")


def apply(source: Source, project: Project, *, with_compat: bool, keep_lines: bool) -> None:
    """Without `with_compat` the project needs nothing but HIP's own headers."""
    runtime = _compat(source, "compat.h") if with_compat else _HIP_RUNTIME
    targets = dict(_cuda_headers(source, project))
    provided = False
    if _needs_runtime_first(source, project):
        limit = _end_of_preamble(source)
        early = [one for one, target in targets.items() if target == vocabulary.RUNTIME and one.start < limit]
        provided = not early or (with_compat and keep_lines and _free_line(source, early[0].start) is not None)
        if provided:
            _insert(source, runtime, early[0].start if early else limit, keep_lines=keep_lines)
    for include, target in targets.items():
        if target == vocabulary.RUNTIME:
            note = f" /* {_HIP_RUNTIME}, with CUDA's meaning */" if with_compat else ""
            source.replace(include.start, include.end, _HIP_RUNTIME if provided else runtime + note)
            provided |= not include.directive.depth
        else:
            source.replace(
                include.start, include.end, _compat(source, target) if "compat_" in target else f"<{target}>"
            )
        if library := _NOT_MANAGED.get(target):
            message = (
                f"{library} is not among the managed toolchain's headers, and it supports less than {include.name}."
            )
            source.report(
                include.start, "needs_rocm", message, "Compile with an installed ROCm, and check each call's status."
            )
    for include in source.includes:
        remedy = include not in targets and vocabulary.remedy_for_missing_header(include.name)
        if remedy and not project.owns(source, include):
            source.report(include.start, "no_counterpart", f"{include.name} has no counterpart in ROCm.", remedy)


def _cuda_headers(source: Source, project: Project) -> list[tuple[Include, str]]:
    mapped = ((include, vocabulary.header(include.name)) for include in source.includes)
    return [(include, target) for include, target in mapped if target and not project.owns(source, include)]


def _compat(source: Source, file: str) -> str:
    """By a relative path, so that the build needs no new include folder."""
    return f'"{posixpath.relpath(f"/{COMPAT_FOLDER}/{file}", "/" + posixpath.dirname(source.name))}"'


def _needs_runtime_first(source: Source, project: Project) -> bool:
    if f"{COMPAT_FOLDER}/compat.h" in source.text or (
        project.is_hip(source) and not source.parts - {"compat_intrinsics.h"}
    ):
        return False
    if source.name in project.units or source.name.endswith(".cu"):
        return project.uses_cuda(source) or any(include.quoted for include in source.includes)
    if source.name.endswith(".cuh"):
        return project.uses_cuda(source)
    # Another header may be shared with a host compiler, and gets the runtime from the unit that includes it.
    is_unit = source.name.endswith((".cpp", ".cc", ".cxx", ".hip")) or len(project.sources) == 1
    return is_unit and ("__global__" in source.words or (len(project.sources) == 1 and project.uses_cuda(source)))


def _end_of_preamble(source: Source) -> int:
    """The runtime must come before any code, any macro that could change it, and any header of the project."""
    position = guard.end() if (guard := _INCLUDE_GUARD.match(source.code)) else 0
    for directive in (one for one in source.directives if one.start >= position):
        if source.code[position : directive.start].strip() or not _is_harmless(source, directive):
            break
        position = directive.end
    return position + len(source.code[position:]) - len(source.code[position:].lstrip())


def _is_harmless(source: Source, directive: Directive) -> bool:
    name = source.text[directive.body : directive.end].strip()
    is_cuda = vocabulary.header(name[1:].partition('"')[0]) == vocabulary.RUNTIME
    return directive.keyword == "pragma" or (directive.keyword == "include" and (name.startswith("<") or is_cuda))


def _free_line(source: Source, limit: int) -> int | None:
    """The start of a line before `limit` that can take a directive: a blank one, or else one with only a comment."""
    commented, inside_comment = None, False
    for line in _LINE.finditer(source.text, 0, limit):
        text, is_whole = line[0].strip(), line[0].endswith(("\n", "\r"))
        continues = source.text[max(0, line.start() - 3) : line.start()].rstrip("\r\n").endswith("\\")
        in_hip_branch = any(start <= line.start() < end for start, end in source.hip_branches)
        if is_whole and not (
            inside_comment or continues or in_hip_branch or source.code[line.start() : line.end()].strip()
        ):
            if not text and not _splits_include_guard(source, line.start()):
                return line.start()
            if commented is None and text.startswith("//"):
                commented = line.start()
        marks = re.findall(r"/\*|\*/", text if inside_comment else text.partition("//")[0])
        inside_comment = marks[-1] == "/*" if marks else inside_comment
    return commented


def _splits_include_guard(source: Source, offset: int) -> bool:
    guard = _INCLUDE_GUARD.match(source.code)
    return bool(guard and source.code.index("#") < offset < guard.end())


def _insert(source: Source, header: str, limit: int, *, keep_lines: bool) -> None:
    line = _free_line(source, limit) if keep_lines else None
    if line is not None:
        spacing = "  " if source.text[line:].lstrip(" \t")[:1] == "/" else ""
        source.replace(line, line, f"#include {header}{spacing}")
    else:
        # With no line to spare, #line keeps the numbers that the compiler reports.
        source.replace(0, 0, f"#include {header}{source.newline}" + f"#line 1{source.newline}" * keep_lines)
