"""Rename CUDA's identifiers, and report those that AMD lacks."""

import re

from wavesmith.tools.port.project import Project
from wavesmith.tools.port.source import Source
from wavesmith.tools.port.vocabulary import Meaning

_PROPERTY_QUERIES = {
    "cudaGetDeviceProperties": "hipGetDeviceProperties32",
    "cudaDeviceGetAttribute": "hipDeviceGetAttribute32",
    "cuDeviceGetAttribute": "hipDeviceGetAttribute32",
}
_CASE_KEYWORD = re.compile(r"\bcase\s+$")
_CASE_COLON = re.compile(r"\s*:(?!:)")
_NOT_MANAGED = ("cublaslt", "cudnn")
"""Libraries that are missing altogether, and are reported once, at their header."""
_REMEDIES = {
    "cuDNN": "MIOpen has no call that corresponds. Rewrite this step with its own interface.",
    "device": "Write it with HIP's own device functions, or guard it with #ifndef __HIP_PLATFORM_AMD__.",
}


def apply(source: Source, project: Project) -> None:
    meanings = {word: project.meanings[word] for word in (project.meanings.keys() & source.words) - project.hip_macros}
    if project.is_hip(source):
        meanings = {word: one for word, one in meanings.items() if not _is_hip_warp_function(word, one)}
    if _host_asks_for_the_warp_size(project):
        queries = _PROPERTY_QUERIES.items()
        meanings |= {word: Meaning("runtime", new, "compat_runtime.h") for word, new in queries if word in source.words}
    source.parts |= {one.part for one in meanings.values() if one.part and (one.rule or project.uses_cuda(source))}
    own_until: dict[str, int] = {}
    labels: dict[tuple[int | None, str], str] = {}
    changing = {word for word, one in meanings.items() if one.replacement != word or one.rule}
    for found in source.occurrences(changing):
        word, one = found[0], meanings[found[0]]
        if found.start() < own_until.get(word, 0):
            continue
        if not one.is_guard and (end := source.own_scope(found)):
            own_until[word] = end
        elif not _drop_dead_label(source, found, one, labels):
            _translate(source, project, found, one)


def _translate(source: Source, project: Project, found: re.Match[str], one: Meaning) -> None:
    word = found[0]
    if one.replacement is None:
        if not project.defines(word):
            remedy = _REMEDIES.get(one.library, "Guard it with #ifndef __HIP_PLATFORM_AMD__, or do without it.")
            source.report(found.start(), "no_counterpart", f"{word} ({one.library}) has no counterpart in HIP.", remedy)
        return
    if one.replacement != word:
        # As macros, the warp functions that HIP has too would change its libraries.
        as_macro = not (one.is_guard or _is_hip_warp_function(word, one))
        source.replace(*found.span(), one.replacement, as_macro=as_macro)
    if one.is_newer and not word.lower().startswith(_NOT_MANAGED):
        message = f"{one.replacement} is in current ROCm, but not in the managed toolchain's headers."
        source.report(found.start(), "needs_rocm", message, "Compile with an installed ROCm that has it.")
    if one.rule:
        source.fixed(found.start(), one.rule, f"{word} {one.message}")
    elif word == "__CUDA_ARCH__":
        source.fixed(found.start(), "arch_guard", "HIP leaves __CUDA_ARCH__ undefined. The branch for sm_90 is kept.")
    elif one.replacement.endswith("32") and word in _PROPERTY_QUERIES:
        source.fixed(found.start(), "logical_warp", "The host is told of 32-lane warps, as the device is.")


def _drop_dead_label(
    source: Source, found: re.Match[str], one: Meaning, labels: dict[tuple[int | None, str], str]
) -> bool:
    """Remove a `case` for a value that HIP never gives, or that it does not tell from an earlier one."""
    colon = _CASE_COLON.match(source.code, found.end())
    if not (colon and (keyword := _CASE_KEYWORD.search(source.before(found.start(), 20)))):
        return False
    if one.replacement and labels.setdefault((source.enclosing(found.start()), one.replacement), found[0]) == found[0]:
        return False
    source.replace(found.start() - len(keyword[0]), colon.end(), f"/* case {found[0]}: */")
    source.fixed(found.start(), "case_label", f"HIP has no value of its own for {found[0]}, so its label is dropped.")
    return True


def _is_hip_warp_function(word: str, one: Meaning) -> bool:
    return one.part == "compat_warp.h" and not word.endswith(("_sync", "mask", "warp"))


def _host_asks_for_the_warp_size(project: Project) -> bool:
    asks = not project.words.isdisjoint({"cudaDevAttrWarpSize", "CU_DEVICE_ATTRIBUTE_WARP_SIZE"})
    return asks or project.has("warpSize", r"(?:\.|->)\s*warpSize\b")
