"""Replace `asm` statements that hold PTX with C++, or report them."""

import re

from wavesmith.tools.port.project import Project
from wavesmith.tools.port.rules import ptx_program
from wavesmith.tools.port.source import Source

_OPENING = re.compile(r"(?:[\s\\]+(?:volatile|__volatile__|__volatile|inline))*[\s\\]*\(")
_LITERAL = re.compile(r'"[^"]*"')
_CONSTRAINED = re.compile(r'("[^"]*")[\s\\]*\(')
_LOOKS_LIKE_PTX = re.compile(
    r"(?:^|[;{])\s*(?:@!?[%\w]+\s+)?(?:[a-z]\w*\.[a-zL][\w.:]*[\s;]|\.reg\b|(?:trap|exit)\s*;)"
)
_ESCAPES = {"n": "\n", "t": " ", "\n": "", "\r\n": ""}
_LONGEST_STATEMENT = 50_000


def apply(source: Source, project: Project) -> None:
    finished = 0
    for keyword in source.occurrences({"asm", "__asm", "__asm__"}):
        opening = _OPENING.match(source.code, keyword.end())
        closing = opening and source.brackets.get(opening.end() - 1)
        if opening and closing and keyword.start() >= finished and closing - opening.end() < _LONGEST_STATEMENT:
            _statement(source, keyword.start(), opening.end(), closing)
            finished = closing


def _statement(source: Source, start: int, inside: int, closing: int) -> None:
    colon = source.code.find(":", inside, closing)
    template_end = closing if colon < 0 else colon
    literals = _LITERAL.finditer(source.code, inside, template_end)
    raw = "".join(source.text[literal.start() + 1 : literal.end() - 1] for literal in literals)
    program = re.sub(r"\\(\r\n|.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), raw, flags=re.DOTALL)
    operands = _operands(source, template_end, closing)
    if not program.strip() and source.has_device_code:
        _keep_as_optimisation_barrier(source, template_end, closing)
    if not _LOOKS_LIKE_PTX.search(program):
        return
    try:
        if _LITERAL.sub("", source.code[inside:template_end]).strip(" \t\r\n\\"):
            raise ptx_program.Untranslatable(f"{program.split()[0]} assembled by macros")
        body = ptx_program.translate(program, len(operands))
    except ptx_program.Untranslatable as failure:
        source.report(
            start, "inline_ptx", f"The PTX {failure.instruction[:80]} is not translated.", failure.alternative
        )
        return
    # The operands' expressions stay where they are, so that other rules can still edit them.
    text, position = "do { namespace PTX = wavesmith::ptx; ", start
    for index, (constraint, opening, end) in enumerate(operands):
        source.replace(position, opening, f"{text}auto{'&' if constraint[:1] in '=+' else ''} ptx{index} = ")
        text, position = "; ", end
    source.replace(position, closing + 1, f"{text}{body.replace('P::', 'PTX::')} }} while (0)")
    source.parts.add("compat_ptx.h")
    source.fixed(start, "inline_ptx", f"The PTX `{' '.join(program.split())[:80]}` is now C++.")


def _operands(source: Source, position: int, closing: int) -> list[tuple[str, int, int]]:
    """Each constraint, and the span of its expression with the brackets."""
    operands = []
    while (found := _CONSTRAINED.search(source.code, position, closing)) and found.end() - 1 in source.brackets:
        position = source.brackets[found.end() - 1] + 1
        operands.append((source.text[found.start() + 1 : found.end(1) - 1] or "r", found.end() - 1, position))
    return operands


def _keep_as_optimisation_barrier(source: Source, start: int, closing: int) -> None:
    """An empty statement only pins values in registers, which AMD calls `v`."""
    for found in _CONSTRAINED.finditer(source.code, start, closing):
        constraint = source.text[found.start() : found.end(1)]
        if re.fullmatch(r'"[=+]?[fdlh]"', constraint):
            source.replace(*found.span(1), constraint[:-2] + 'v"')
