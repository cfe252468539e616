"""`setup.py` with PyTorch extensions. On ROCm, CUDAExtension calls hipcc, for the targets in `PYTORCH_ROCM_ARCH`."""

import re

from wavesmith.tools.port.builds import flags
from wavesmith.tools.port.document import Document, Edit

_STRING = r"""(?:f?"[^"\n]*"|f?'[^'\n]*')"""
_LIST = re.compile(rf"\[(?:\s++|#[^\n]*+|{_STRING}|,)*+\]|(?<=\.append\(){_STRING}(?=\s*\))")
_ON_ROCM = '__import__("torch").version.hip'


def apply(document: Document, *, additive: bool) -> None:
    if "CUDAExtension" not in document.text or _ON_ROCM in document.text:
        return
    for found in _LIST.finditer(document.text):
        literals = [one[0] for one in re.finditer(rf"#[^\n]*|{_STRING}", found[0]) if not one[0].startswith("#")]
        if (
            translated := _translate(
                literals, is_libraries="libraries" in document.text[max(0, found.start() - 20) : found.start()]
            )
        ) == literals:
            continue
        if (at := found[0].find("fast_math")) >= 0:
            flags.report_fast_math(document, found.start() + at)
        # An append must still append something.
        ported = f"[{', '.join(translated)}]" if found[0].startswith("[") else (translated or ['"-DUSE_HIP"'])[0]
        if additive:
            document.replace(found.start(), found.start(), f"({ported} if {_ON_ROCM} else ")
            document.replace(found.end(), found.end(), ")")
        else:
            breaks = found[0].count("\n")
            document.edits.append(Edit(*found.span(), ported[:-1] + document.newline * breaks + ported[-1]))
    if document.edits:
        message = "Build with ROCm's PyTorch and `PYTORCH_ROCM_ARCH=gfx942`: nvcc's flags are translated."
        document.fixed(min(edit.start for edit in document.edits), "build", message)


def _translate(literals: list[str], *, is_libraries: bool) -> list[str]:
    """A flag and its value may be two items, so the list is translated as one text."""
    words = [literal.removeprefix("f")[1:-1] for literal in literals]
    if is_libraries:
        ported = [flags.library(word) for word in words]
    elif any(word.startswith("-") for word in words):
        ported = flags.translate(" ".join(word.replace(" ", "\0") for word in words)).split()
    else:
        return literals
    spelling = dict(zip(words, literals, strict=True))
    ported = [word.replace("\0", " ") for word in ported if word]
    return [spelling.get(word) or f'{"f" * ("{" in word)}"{word}"' for word in ported]
