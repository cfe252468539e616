"""Rename the namespaces of CUB, Thrust's CUDA system, cooperative groups and libcu++."""

import re

from wavesmith.tools.port.project import Project
from wavesmith.tools.port.source import Source

_NAMES_A_NAMESPACE = re.compile(r"\bnamespace\s+(?:\w+\s*=\s*)?(?:::)?$")
_SCOPE = re.compile(r"\s*::\s*(\w*)")
_IN_THRUST = re.compile(r"\bthrust\s*::\s*(?:system\s*::\s*)?$")
_QUALIFIED = re.compile(r"\w::$")
_STANDARD_WITHOUT_A_DEVICE_FORM = {"atomic", "atomic_ref", "barrier", "latch", "binary_semaphore", "chrono", "complex"}
_SINCE_CXX20 = {"identity", "span", "bit_cast", "type_identity", "remove_cvref_t", "ssize", "to_array"}


def apply(source: Source, project: Project) -> None:
    for found in source.occurrences({"cub", "cooperative_groups", "cuda", "cuda_cub"}):
        word, before = found[0], source.before(found.start())
        scope = _SCOPE.match(source.code, found.end())
        if word.startswith("cuda"):
            if _IN_THRUST.search(before):
                source.replace(*found.span(), "hip" if word == "cuda" else "hip_rocprim")
            elif scope and word == "cuda" and not _QUALIFIED.search(before):
                _libcu(source, project, found, scope)
        elif word == "cub" and (scope or _NAMES_A_NAMESPACE.search(before)) and _includes(project, "cub/"):
            source.replace(*found.span(), "hipcub", as_macro=True)
        elif word == "cooperative_groups" and _includes(project, word):
            source.replace(*found.span(), "cooperative_groups32", as_macro=True)


def _libcu(source: Source, project: Project, found: re.Match[str], scope: re.Match[str]) -> None:
    if not _includes(project, "cuda/"):
        return
    member = _SCOPE.match(source.code, scope.end())
    if scope[1] == "std" and not (member and member[1] in _STANDARD_WITHOUT_A_DEVICE_FORM):
        source.replace(found.start(), scope.start(1), "")
        message = "cuda::std becomes std, whose constexpr functions run on the device."
        if member and member[1] in _SINCE_CXX20:
            source.report(found.start(), "libcu++", f"{message} std::{member[1]} is C++20.", "Build with -std=c++20.")
        else:
            source.fixed(found.start(), "libcu++", message)
    else:
        message = f"cuda::{scope[1]} is libcu++, which is not part of ROCm."
        source.report(
            found.start(), "no_counterpart", message, "Use HIP's own atomics and barriers, or AMD's libhipcxx."
        )


def _includes(project: Project, prefix: str) -> bool:
    """Without the library's header, a namespace of that name is the project's own."""
    implied = prefix == "cub/" and not project.has("cub", r"\bnamespace\s+cub\s*\{")
    return implied or any(name.startswith(prefix) for name in project.included)
