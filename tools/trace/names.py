"""Turn kernel names of thousands of characters into short ones, with a category and a library."""

import re
from collections import Counter
from collections.abc import Mapping

import msgspec

from wavesmith.knowledge import kernel_names
from wavesmith.tools.base import store

LONGEST = 72
_LONGEST_READ = 8000
_SUFFIX = re.compile(r"(?: \[clone \.kd\]| \(\.kd\)|\.kd)$")
_NOISE = re.compile(
    r"\(anonymous namespace\)::|<unnamed>::|^std::enable_if<.*?>::type "
    r"|\bat::native::|\bc10::|\bROCPRIM_\d+_NS::|\bCUB_\w+::|^void "
)
_TENSILE = re.compile(
    r"(?:Custom_)?Cijk_(A\w{3})_(B\w{3})_([A-Z0-9_]*?)(?:_[A-Z][a-z]\w*?)?_MT(\d+x\d+x\d+)(?:_MI(\d+x\d+))?"
)
_TENSILE_TYPES = {"I8": "int8", "F8": "fp8", "B8": "bf8", "S": "fp32", "D": "fp64", "H": "fp16", "B": "bf16"}
# The template argument that says what a generic kernel does.
_TELLING = re.compile(
    r"\b(\w+_kernel_(?:cuda|impl)|launch_\w+|CUDAFunctor\w*_\w+|\w+(?:Functor|Ops|Kernel|KernelImpl|Fwd|Convolution)|\w+_functor"
    r"|cutlass_\w+|op_\w+|\w+_(?:kernel|cuda_out|tensor))\b"
)
_GENERIC = re.compile(r"(?:[AB]?Unary|Binary|OpScalar|BinaryOp\w*)Functor|gpu_\w+|Kernel|\w*elementwise\w*")
_DECORATION = re.compile(r"^(?:launch_|CUDAFunctor\w*?_)|(?:_kernel(?:_cuda|_impl)?|CUDAKernelImpl|_?[Ff]unctor)$")
_TYPES = {
    "BFloat16": "bf16",
    "__hip_bfloat16": "bf16",
    "Half": "fp16",
    "__half": "fp16",
    "float": "fp32",
    "double": "fp64",
}
_GGML_TYPE = re.compile(r"\(ggml_type\)(\d{1,3})")
_GGML_TYPES = {0: "f32", 1: "f16", 2: "q4_0", 3: "q4_1", 6: "q5_0", 7: "q5_1", 8: "q8_0", 20: "iq4_nl", 23: "iq4_xs"}
_GGML_TYPES |= {10: "q2_K", 11: "q3_K", 12: "q4_K", 13: "q5_K", 14: "q6_K", 30: "bf16", 39: "mxfp4"}
_TYPE = re.compile(rf"\b({'|'.join(_TYPES)}|long|int|bool)\b")


class Label(msgspec.Struct, array_like=True):
    short: str
    category: str
    library: str | None
    tile: str | None


def label_all(names: Mapping[int, str]) -> dict[int, Label]:
    """Kernels that shorten alike get a mark from their full name, the same in every trace."""
    labels = {code: label(name) for code, name in names.items()}
    uses = Counter(one.short for one in labels.values())
    for code, one in labels.items():
        if uses[one.short] > 1:
            one.short += f" #{store.digest(names[code])[:4]}"
    return labels


def label(full: str) -> Label:
    name = _SUFFIX.sub("", full[:_LONGEST_READ]).strip()
    tensile = _TENSILE.match(name)
    short = f"Cijk_{tensile[1]}_{tensile[2]}_{tensile[3]}_MT{tensile[4]}" if tensile else shorten(name)
    category = next((one for one, pattern in kernel_names.patterns("categories") if pattern.search(short)), "other")
    library = next((one for one, pattern in kernel_names.patterns("libraries") if pattern.search(name)), None)
    category = "communication" if library == "RCCL or NCCL" else category
    return Label(clip(short), category, library, _tile(tensile) if tensile else None)


def clip(text: str, longest: int = LONGEST) -> str:
    return text if len(text) <= longest else f"{text[: longest - 19]}...{text[-16:]}"


def shorten(name: str) -> str:
    if name.startswith("_Z"):
        return _from_mangled(name)
    if re.match(r"[A-Z][A-Z_0-9]+[ (]", name):  # ggml's labels hold brackets that are no signature.
        return re.sub(r"\s+", " ", name)
    name = _GGML_TYPE.sub(lambda match: _GGML_TYPES.get(int(match[1]), match[0]), name)
    function, template = _split(_NOISE.sub("", name))
    if len(whole := f"{function}<{template}>" if template else function) <= LONGEST - 12 or not template:
        return whole or name or "(unnamed)"
    telling = [_DECORATION.sub("", word) for word in _TELLING.findall(template) if not _GENERIC.fullmatch(word)]
    types = [_TYPES.get(word, word) for word in _TYPE.findall(template)]
    # An `int` among the arguments is more often an index than the data.
    parts = telling[:1] + ([one for one in types if one in _TYPES.values()] or types * bool(telling))[:1]
    return f"{function}<{', '.join(parts) or '...'}>"


def _split(name: str) -> tuple[str, str]:
    """The function and its template arguments, without return type or parameters."""
    depth, function, template, opened = 0, "", "", 0
    for token in re.finditer(r"[<>()]|[^<>()]+", name):
        if token[0] == "(" and not depth:
            # A space before a bracket marks a label, as in `Memcpy HtoD (Pinned -> Device)`.
            return (name, "") if function.endswith(" ") else (function.strip(), template)
        if token[0] in "<(":
            opened, depth = opened if depth else token.end(), depth + 1
        elif token[0] in ">)" and depth:
            depth -= 1
            template = template if depth else name[opened : token.start()].strip()
        elif not depth:
            returns = template and " " in token[0].strip()
            function, template = (token[0].split()[-1], "") if returns else (function + token[0], template)
    return function.strip(), template


def _from_mangled(name: str) -> str:
    """Demanglers reject newer types such as `DF16b`; the length-prefixed words are enough for a label."""
    words, position, in_function = list[list[str]](([], [])), 2, True
    while match := re.compile(r"(L[a-z]n?\d+E|DF16[b_]|S\w?_|T\d*_)|([1-9]\d{0,2})|(.)").match(name, position):
        position = match.end() + int(match[2] or 0)
        if match[2] and not (word := name[match.end() : position]).startswith("_GLOBAL__"):
            words[not in_function].append(word)
            in_function &= name.startswith("_ZN")
        in_function &= not (match[3] and match[3] in "IE")
    telling = [word for word in words[1] if _TELLING.fullmatch(word) and not _GENERIC.fullmatch(word)]
    function = "::".join(words[0] if len(words[0]) < 3 else (words[0][0], words[0][-1]))
    return f"{function}<{telling[0]}>" if telling else function or name


def _tile(tensile: re.Match[str]) -> str:
    layout = ("T" if tensile[1] == "Alik" else "N") + ("T" if tensile[2] == "Bjlk" else "N")
    dtype = next((f" {name}" for code, name in _TENSILE_TYPES.items() if tensile[3].startswith(code)), "")
    instruction = f", matrix instruction {tensile[5]}" if tensile[5] else ""
    return f"{tensile[4]}, {layout}{dtype}{instruction}"
