"""What the rules need to know about a project as a whole."""

import functools
import posixpath
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from wavesmith.tools.port import vocabulary
from wavesmith.tools.port.source import Include, Source

COMPAT_FOLDER = "wavesmith"
_HIP_INCLUDE = re.compile(rf"hip/|(?:.*/)?{COMPAT_FOLDER}/compat")
_DEFINING_KEYWORD = re.compile(r"\b(?:define|struct|class|using)[ \t]+\Z")
_RETURN_TYPE = re.compile(r"\b(?!else|return)\w+[ \t*&]+\Z")
_PARAMETERS_AND_BODY = re.compile(r"\s*\([^;{}]{0,500}\)[\s\w]{0,30}\{")
_OTHER_CUDA_WORDS = {
    "dim3",
    "float4",
    "float3",
    "float2",
    "int4",
    "int2",
    "uint4",
    "uint3",
    "uchar4",
    "double2",
    "thrust",
}


class Project:
    def __init__(self, sources: list[Source], files: Iterable[str], units: set[str], include_folders: set[str]) -> None:
        self.sources = sources
        self.units = units
        """Files that a compilation database says nvcc compiles, whatever their suffix."""
        self._files, self._include_folders = set(files), include_folders
        self.words: set[str] = set().union(*(source.words for source in sources))
        self.hip_macros: set[str] = set().union(*(source.hip_macros for source in sources))
        self.included = {one.name for source in sources for one in source.includes}
        self.macro_names: dict[str, str] = {}
        """Names to be translated by a #define."""
        self.pasted: dict[tuple[str | None, ...], list[str]] = {}
        self._defined: dict[str, bool] = {}

    @functools.cached_property
    def is_cuda(self) -> bool:
        return any(self.uses_cuda(source) and not self.is_hip(source) for source in self.sources) or any(
            self._has_cuda_names(source) for source in self.sources
        )

    def uses_cuda(self, source: Source) -> bool:
        is_unit = source.name.endswith((".cu", ".cuh"))
        return (
            source.has_device_code
            or self._has_cuda_names(source)
            or (is_unit and ("<<<" in source.code or not source.words.isdisjoint(_OTHER_CUDA_WORDS)))
        )

    def is_hip(self, source: Source) -> bool:
        """In a file that is HIP already, `warpSize` and `__shfl` mean the hardware's wave."""
        return source.name.endswith(".hip") or any(_HIP_INCLUDE.match(include.name) for include in source.includes)

    def owns(self, source: Source, include: Include) -> bool:
        """Whether the include finds a file of the project's, which may well be called cuda_runtime.h."""
        folders = [*([posixpath.dirname(source.name)] if include.quoted else []), *self._include_folders]
        found = {posixpath.normpath(posixpath.join(folder, include.name)) for folder in folders} & self._files
        if include.quoted and not found:
            found = {
                file
                for file in self._by_name.get(PurePosixPath(include.name).name, ())
                if f"/{file}".endswith(f"/{include.name}")
            }
        return bool(found - {source.name})

    def defines(self, name: str) -> bool:
        """Whether the project has a macro, function, type or constant of that name."""
        if name not in self._defined:
            self._defined[name] = any(
                _is_definition(source, found) for source in self.sources for found in source.occurrences({name})
            )
        return self._defined[name]

    def has(self, word: str, pattern: str) -> bool:
        """Whether any file that holds `word` matches `pattern`."""
        if pattern not in self._defined:
            self._defined[pattern] = any(word in one.words and re.search(pattern, one.code) for one in self.sources)
        return self._defined[pattern]

    def _has_cuda_names(self, source: Source) -> bool:
        """HIP's own device functions, which CUDA has too, do not count."""
        if not source.words.isdisjoint(self._cuda_words):
            return True
        return any(vocabulary.header(one.name) and not self.owns(source, one) for one in source.includes)

    @functools.cached_property
    def meanings(self) -> dict[str, vocabulary.Meaning]:
        """Of the project's words, those that a port acts on."""
        return {word: one for word in self.words if (one := vocabulary.meaning(word))}

    @functools.cached_property
    def _cuda_words(self) -> set[str]:
        return {word for word, one in self.meanings.items() if one.replacement != word and one.part != "compat_warp.h"}

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for file in self._files:
            by_name.setdefault(posixpath.basename(file), []).append(file)
        return by_name


def _is_definition(source: Source, found: re.Match[str]) -> bool:
    if _PARAMETERS_AND_BODY.match(source.code, found.end()) and _RETURN_TYPE.search(source.before(found.start())):
        return True
    return bool(_DEFINING_KEYWORD.search(source.before(found.start())))
