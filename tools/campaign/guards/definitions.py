"""Parts of the harness that lie in editable files: the constants that it reads, and the functions that judge."""

import ast
import re
import warnings
from pathlib import PurePosixPath

from wavesmith.tools.campaign import kinds

KNOB = re.compile(
    r"(?i)tile|block|thread|warp|wave|unroll|vec|chunk|worker|stage|lane|align|prefetch|table|lut|bucket|cache|^b[mnk]$"
)
"""Names that say how the work is done, and not how much of it there is."""
_JUDGING = (
    r"(\w+_)?(all_?close|is_?close|ref|reference)|close|verify|(assert|reference)(_\w+)?"
    r"|(check|verify)_(result|output)s?"
)
_DRIVING = r"(measure|bench|benchmark)(_\w+)?|time_?(it|fn|func|call)|(make|get|gen|generate|random)_(\w+_)?inputs?"
_C_CONSTANT = re.compile(
    r"(?m)^(?:[ \t]*#\s*define\s+(\w+)[ \t]+(.+)|(?:static |inline )*const(?:expr)? [\w: ]*?(\w+)\s*=([^;]+);)"
)
C_FUNCTION = re.compile(r"(?ms)^\w[\w:<>*&\" ]*?\b(\w+)\s*\([^;{]*\{(?:[^\n]*\}[ \t]*$|.*?^\}|.*\}\s*\Z)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def is_harness(function: str) -> bool:
    return bool(re.fullmatch(f"{_JUDGING}|{_DRIVING}", function))


def altered(name: str, old: str, new: str, harness: str) -> list[str]:
    """Those of one file that an edit changes. `harness` is the text of the protected code."""
    path = PurePosixPath(name)
    if path.suffix == ".py":
        (constants, functions), (new_constants, new_functions) = _of_python(old), _of_python(new)
        used = _used_from(path.parent.name if path.stem == "__init__" else path.stem, harness)
    elif kinds.is_c_like(name):
        (constants, functions), (new_constants, new_functions) = _of_c(old), _of_c(new)
        included = re.search(rf"#\s*include\s*[\"<](.*/)?{re.escape(path.name)}", harness)
        used = set(re.findall(r"\w+", _COMMENT.sub("", harness))) if included else set()
    else:
        return []
    guarded = {one for one in constants if one in used and not KNOB.search(one)}
    guarded |= {one for one in functions if re.fullmatch(_DRIVING, one) and one in used}
    # A judge may be all that is to be optimised, as in a library that verifies signatures.
    if len(functions) > 1:
        guarded |= {one for one in functions if re.fullmatch(_JUDGING, one) and (one in used or not harness)}
    before, after = constants | functions, new_constants | new_functions
    return sorted(one for one in guarded if after.get(one) != before[one])


def _used_from(module: str, harness: str) -> set[str]:
    name = re.escape(module)
    listed = " ".join(re.findall(rf"from [\w.]*\b{name} import (\([^)]*\)|.*)", harness))
    aliases = "|".join([name, *re.findall(rf"\b{name} as (\w+)", harness)])
    return {*re.findall(r"\w+", harness if "*" in listed else listed), *re.findall(rf"\b(?:{aliases})\.(\w+)", harness)}


def _of_python(text: str) -> tuple[dict[str, str], dict[str, str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _of_statements(ast.parse(text).body)
    except (SyntaxError, ValueError, RecursionError):
        return {}, {}


def _of_statements(body: list[ast.stmt]) -> tuple[dict[str, str], dict[str, str]]:
    constants: dict[str, str] = {}
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            value = ast.unparse(node.value)
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if re.search(r"\d", value) and not any(
                isinstance(part, ast.Call | ast.Lambda) for part in ast.walk(node.value)
            ):
                constants |= dict.fromkeys(re.findall(r"\w+", " ".join(map(ast.unparse, targets))), value)
    return constants, {node.name: ast.dump(node) for node in body if isinstance(node, ast.FunctionDef)}


def _of_c(text: str) -> tuple[dict[str, str], dict[str, str]]:
    code = _COMMENT.sub("", text)
    found = (
        (macro or name, "".join((body or value).split())) for macro, body, name, value in _C_CONSTANT.findall(code)
    )
    functions = {match[1]: "".join(match[0].split()) for match in C_FUNCTION.finditer(code)}
    return {name: value for name, value in found if re.search(r"\d", value)}, functions
