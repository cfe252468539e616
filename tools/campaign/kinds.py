"""Tell a project's files apart: code, prose, data, and what compilers made."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from wavesmith.tools.base import text

GPU_SOURCES = (".cu", ".hip")
_C_LIKE = {*GPU_SOURCES, ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl"}
_C_LIKE |= {".cl", ".comp", ".glsl", ".hlsl", ".metal"}
_OTHER_CODE = {".py", ".pyx", ".sh", ".bash", ".rs", ".go", ".java", ".js", ".ts", ".jl", ".lua", ".pl", ".rb", ".r"}
_OTHER_CODE |= {".awk", ".f", ".f90", ".s", ".ptx"}
_PROSE = (".md", ".rst", ".adoc", ".tex", ".patch", ".diff", ".orig", ".rej")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_COMPILED_MARKS = (b"\x7fELF", b"!<arch>\n", b"BC\xc0\xde", b"__CLANG_", b"\xca\xfe\xba\xbe", b"\xcf\xfa\xed\xfe")
_BUILD_FOLDER_MARKS = ("CMakeCache.txt", "build.ninja", "CACHEDIR.TAG", "pyvenv.cfg")
_LARGEST_TEXT = 4 << 20


def is_c_like(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _C_LIKE


def is_code(tree: Path, name: str) -> bool:
    named = PurePosixPath(name).suffix.lower() in _C_LIKE | _OTHER_CODE or is_build_file(name)
    return named or _start(tree / name).startswith(b"#!")


def is_build_file(name: str) -> bool:
    return PurePosixPath(name).name in (*MAKEFILES, "CMakeLists.txt") or name.endswith((".mk", ".cmake"))


def build_folders(names: Iterable[str]) -> list[str]:
    """Those in which a build tool keeps its state."""
    parts = (name.rpartition("/") for name in names)
    return sorted({folder for folder, _, name in parts if folder and name in _BUILD_FOLDER_MARKS})


def is_prose(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix.lower() in _PROSE or bool(re.match(r"(?i)readme|licen[sc]e|notes\b|\.git", path.name))


def is_compiled(path: Path) -> bool:
    start = _start(path)
    return start[2:4] == b"\r\n" if path.suffix == ".pyc" else start.startswith(_COMPILED_MARKS)


def text_of(path: Path) -> str:
    """Empty for what is missing, binary, a link or very large."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_TEXT:
        return ""
    content = text.decode(path.read_bytes())
    return "" if text.is_binary(content) else content


def _start(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(8)
