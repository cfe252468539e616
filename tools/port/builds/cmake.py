"""CMake. `-DCMAKE_HIP_ARCHITECTURES=gfx942` chooses the targets."""

import posixpath
import re

from wavesmith.tools.port import guards
from wavesmith.tools.port.builds import flags
from wavesmith.tools.port.document import Document
from wavesmith.tools.port.project import COMPAT_FOLDER

SUPPORT_FILE = "hip.cmake"
_COMMAND = re.compile(r'\b(\w+)[ \t]*\(((?:[^()"]++|"(?:[^"\\]|\\.)*+"|\((?:[^()]++|\([^()]*+\))*+\))*+)\)', re.DOTALL)
_VARIABLES = re.compile(
    r"\b(CMAKE_)?CUDA_(?=FLAGS|STANDARD|EXTENSIONS|COMPILER(?:_ID|_VERSION|_LOADED)?\b)|\bcuda_(?=std_\d)"
)
_LANGUAGE = re.compile(r"(?<![\w:${/.-])CUDA(?![\w:/.-])|(?<=LANGUAGE:)CUDA\b|(?<=LANG_AND_ID:)CUDA,NVIDIA")
_NAMES_LANGUAGES = ("project", "enable_language", "check_language", "set_source_files_properties", "set_property")
_CONTROL = ("if", "elseif", "while", "foreach", "function", "macro")
_LEGACY = {
    "cuda_add_executable": "add_executable",
    "cuda_add_library": "add_library",
    "cuda_include_directories": "include_directories",
}


def apply(document: Document, *, additive: bool) -> bool:
    """Whether the file needs the support file."""
    code = re.sub(
        r'"(?:[^"\\]|\\.)*+"|(#[^\r\n]*)',
        lambda at: " " * len(at[0]) if at[1] else at[0],
        document.text,
        flags=re.DOTALL,
    )
    if SUPPORT_FILE in code or "USE_HIP" in code or not re.search(r"(?i)cuda", code):
        return False
    support = posixpath.relpath(f"/{COMPAT_FOLDER}/{SUPPORT_FILE}", "/" + posixpath.dirname(document.name))
    include = f'include("${{CMAKE_CURRENT_LIST_DIR}}/{support}")'
    commands = list(_COMMAND.finditer(code))
    for command in commands:
        if not (additive and command[1].lower() in _CONTROL):
            _translate(document, code, command, include)
    needs_support = any(include in edit.text for edit in document.edits)
    if document.edits:
        options = f"{'-DUSE_HIP=ON ' * additive}-DCMAKE_HIP_ARCHITECTURES=gfx942"
        document.fixed(
            min(edit.start for edit in document.edits), "build", f"Configure with `{options}` (CMake 3.21 or newer)."
        )
        if additive:
            guards.guard_lines(document, ("if(USE_HIP)", "else()", "endif()"), [command.span() for command in commands])
    return needs_support


def _translate(document: Document, code: str, command: re.Match[str], include: str) -> None:
    name, start, end = command[1].lower(), command.start(2), command.end(2)
    if name == "message":
        return
    if name == "find_package" and re.match(r"\s*CUDA(?:Toolkit)?\b", command[2]):
        document.replace(*command.span(), include)
        return
    if name in _LEGACY:
        document.replace(*command.span(1), _LEGACY[name])
    for found in _LANGUAGE.finditer(code, start, end):
        if name in _NAMES_LANGUAGES or code[found.start() - 1] == ":":
            document.replace(*found.span(), "HIP,Clang" if "," in found[0] else "HIP")
            if name in ("project", "enable_language"):
                # CMake takes one command to a line.
                document.replace(command.end(), command.end(), document.newline + include)
    for found in _VARIABLES.finditer(code, start, end):
        if found[1] or not code.startswith(("FLAGS", "COMPILER"), found.end()):
            document.replace(*found.span(), found[0].replace("CUDA", "HIP").replace("cuda", "hip"))
    if re.match(r"\s*CMAKE_CUDA_COMPILER\b", command[2]) and name == "set":
        document.replace(*command.span(), "")
    if name == "target_link_libraries":
        for found in re.compile(r"(?<![\w:${/.-])(?:cu|nccl|nv)\w+(?![\w:/.-])").finditer(code, start, end):
            if flags.library(found[0]) != found[0]:
                document.replace(*found.span(), f"CUDA::{found[0]}")
    if re.search(r"(?i)flags|options", command[0]):
        flags.apply(document, code, start, end)
