"""The part of a build file that `make test` or `ctest` runs. The rest of the file stays free to edit."""

import re
from pathlib import Path

from wavesmith.tools.campaign import kinds

_COMPILES = re.compile(
    r"\$[({](CC|CXX|NVCC|HIPCC|LINK\.\w+|COMPILE\.\w+)[)}]|(^|\s)(cc|g\+\+|gcc|clang\S*|nvcc|hipcc)\s"
)
_REMARK = re.compile(r"#.*|echo [^|>;&`]*")


def lines(tree: Path, command: str) -> list[str]:
    return _of_make(tree, command) + _of_ctest(tree, command)


def _of_ctest(tree: Path, command: str) -> list[str]:
    if not re.search(r"\bctest\b|\b(make|ninja|cmake)\b.*\btest\b", command):
        return []
    texts = (re.sub(r"#.*", "", kinds.text_of(file)) for file in sorted(tree.rglob("CMakeLists.txt")))
    calls = re.findall(
        r"(?i)\b(?:add_test|enable_testing|set_tests_properties|\w+_discover_tests)\s*\([^)]*\)", "\n".join(texts)
    )
    return [" ".join(call.split()) for call in calls]


def _of_make(tree: Path, command: str) -> list[str]:
    """The named targets' recipes, apart from compiling, and the variables that those use."""
    makefile = next((tree / name for name in kinds.MAKEFILES if (tree / name).is_file()), None)
    targets = [word for call in re.findall(r"\bmake\b([^;&|]*)", command) for word in call.split() if word[0] != "-"]
    if not (makefile and targets):
        return []
    text, found = kinds.text_of(makefile).replace("\\\n", " "), []
    for target in targets:
        for inline, recipe in re.findall(
            rf"(?m)^(?:[^\t\n:=#]* )?{re.escape(target)}(?: [^\n:=]*)?:(?!=)[^;\n]*;?(.*)((?:\n(?:\t.*|#.*|$))*)", text
        ):
            steps = (step.strip().lstrip("@+") for step in (inline + recipe).splitlines())
            found += [step for step in steps if step and not (_REMARK.fullmatch(step) or _COMPILES.search(step))]
    for line in found:  # It grows, so variables that variables use are followed.
        for variable in re.findall(r"\$[({](\w+)", line):
            settings = re.findall(rf"(?m)^(?:(?:override|export) +)*{variable} *[:+?!]*=.*", text)
            found.extend(setting for setting in settings if setting not in found)
    return found + re.findall(r"(?m)^(?:\.IGNORE|SHELL|MAKEFLAGS)\b.*", text)


def expanded(tree: Path, command: str) -> str:
    return "\n".join([command, *_of_make(tree, command)])
