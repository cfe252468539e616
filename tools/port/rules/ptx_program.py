"""Translate the text of a PTX `asm` statement into C++ statements over its operands `ptx0`, `ptx1` and so on."""

import functools
import re
import tomllib
from pathlib import Path
from string import Template
from typing import Any

_DECLARATION = re.compile(r"\.reg\s*\.(\w+)\s+(.+)", re.DOTALL)
_INSTRUCTION = re.compile(r"(?:@(!?[%\w]+)\s+)?([a-z][\w.:]*)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")
_PLACEHOLDER = re.compile(r"\{(@?)(\d)(?::([^}]+))?\}")
_INTEGER_EXPRESSION = re.compile(r"(?:0[xXbB][0-9a-fA-F]++U?|\d++U?|[-+*~&|^()<> ])+")
_TYPE = re.compile(r"[usb](?:8|16|32|64)|f(?:16|16x2|32|64)|pred")


class Untranslatable(Exception):
    def __init__(self, instruction: str) -> None:
        self.instruction = instruction
        alternatives = _tables()["alternatives"].items()
        self.alternative: str = next(advice for start, advice in alternatives if re.match(start, instruction))


def translate(program: str, operand_count: int) -> str:
    return _Translator(operand_count).run(program)


class _Translator:
    def __init__(self, operand_count: int) -> None:
        self._registers = {f"%{index}": f"ptx{index}" for index in range(operand_count)}
        self._declared: list[str] = []
        self._opcode = ""
        self._has_carry = False

    def run(self, program: str) -> str:
        program = re.sub(r"//[^\n]*|/\*.*?\*/", " ", program.replace("%%", "%"))
        texts = (text.strip().lstrip("{} \t\n") for text in program.split(";"))
        body = " ".join(self._statement(text) for text in texts if text)
        flags = [name for name in ("carry", "ignored", "in_range") if re.search(rf"\b{name}\b", body)]
        return " ".join([*(f"bool {name} = false;" for name in flags), *self._declared, body])

    def _statement(self, text: str) -> str:
        if declaration := _DECLARATION.fullmatch(text):
            self._opcode = f".reg.{declaration[1]}"
            for name, count in re.findall(r"([%\w]+)(?:<(\d\d?)>)?", declaration[2]):
                for register in [f"{name}{index}" for index in range(int(count))] if count else [name]:
                    self._registers[register] = f"reg{len(self._declared)}"
                    self._declared.append(f"{self._type(declaration[1])} {self._registers[register]} = {{}};")
            return ""
        if not (instruction := _INSTRUCTION.fullmatch(text)):
            raise Untranslatable(text.split()[0])
        guard, self._opcode, rest = instruction.groups()
        operands = [operand.strip() for operand in _OPERAND.findall(rest)]
        code = self._instruction(re.sub(_tables()["neutral"], "", self._opcode), operands)
        return f"if ({self._read(guard, 'pred')}) {{ {code} }}" if guard else code

    def _instruction(self, opcode: str, operands: list[str]) -> str:
        if any(operand.startswith("{") for operand in operands):
            return self._vector(opcode, operands)
        for entry in _tables()["instruction"]:
            if found := re.fullmatch(entry["opcode"], opcode):
                break
        else:
            raise Untranslatable(self._opcode)
        # The carry flag lives between instructions, and cannot be followed from one statement into the next.
        if (entry.get("needs_carry") and not self._has_carry) or len(operands) > entry.get("operands", 9):
            raise Untranslatable(self._opcode)
        self._has_carry |= ".cc" in opcode

        def operand(place: re.Match[str]) -> str:
            if int(place[2]) >= len(operands):
                raise Untranslatable(self._opcode)
            text = operands[int(place[2])]
            return self._memory(text, place[3]) if place[1] else self._read(text, place[3] or found["t"])

        code = _PLACEHOLDER.sub(
            operand, Template(entry.get("value") or entry["statement"]).substitute(found.groupdict())
        )
        if "value" not in entry:
            return f"{code};"
        target, _, flag = (operands or [""])[0].partition("|")
        if flag and not opcode.startswith("shfl"):
            raise Untranslatable(self._opcode)
        return self._write(target, code) + (self._write(flag, "in_range") if flag else "")

    def _vector(self, opcode: str, operands: list[str]) -> str:
        """Vector loads and stores become scalar ones, and `mov` packs or unpacks."""
        if len(operands) != 2:
            raise Untranslatable(self._opcode)
        at = 0 if operands[0].startswith("{") else 1
        items, other = [item.strip() for item in operands[at][1:-1].split(",")], operands[1 - at]
        if found := re.fullmatch(r"((?:ld|st).*)\.v[24](\.[usbf](\d+))", opcode):
            addresses = (f"{other[:-1]}+{index * int(found[3]) // 8}]" for index in range(len(items)))
            pairs = (
                [item, address] if at == 0 else [address, item] for item, address in zip(items, addresses, strict=True)
            )
            return " ".join(self._instruction(found[1] + found[2], pair) for pair in pairs)
        if opcode not in ("mov.b32", "mov.b64"):
            raise Untranslatable(self._opcode)
        whole, bits = opcode[4:], int(opcode[5:]) // len(items)
        part = self._type(f"b{bits}")
        if at == 0:
            pieces = (f"{part}({self._read(other, whole)} >> {index * bits})" for index in range(len(items)))
            return " ".join(self._write(item, piece) for item, piece in zip(items, pieces, strict=True))
        shifted = (f"P::{whole}({self._read(item, f'b{bits}')}) << {index * bits}" for index, item in enumerate(items))
        return self._write(other, " | ".join(shifted))

    def _read(self, operand: str, kind: str) -> str:
        if operand.startswith("!"):
            return f"!{self._read(operand[1:], kind)}"
        name, dot, axis = operand.removeprefix("%").partition(".")
        if operand in self._registers:
            value = self._registers[operand]
        elif operand.startswith("%") and name in _tables()["registers"]:
            value = f"unsigned({_tables()['registers'][name]}.{axis})" if dot else _tables()["registers"][name]
        elif re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", operand):
            value = f"0x{operand[2:]}ull"
        elif _INTEGER_EXPRESSION.fullmatch(operand) or re.fullmatch(r"-?\d*\.\d*(?:e[-+]?\d+)?|WARP_SZ", operand):
            return f"{self._type(kind)}({operand.replace('WARP_SZ', '32')})"
        else:
            raise Untranslatable(f"{self._opcode} with {operand[:40]}")
        return f"P::as<{self._type(kind)}>({value})"

    def _memory(self, operand: str, pointee: str) -> str:
        found = re.fullmatch(r"\[\s*([%\w]+)((?:\s*\+\s*-?[%\w]+)*)\s*\]", operand)
        if not found:
            raise Untranslatable(self._opcode)
        offsets = "".join(f" + {self._read(offset.strip(), 's64')}" for offset in found[2].split("+")[1:])
        return f"*({pointee}*)({self._read(found[1], 'u64')}{offsets})"

    def _write(self, operand: str, value: str) -> str:
        if operand.strip() == "_":
            return f"(void)({value});"
        if operand.strip() not in self._registers:
            raise Untranslatable(f"{self._opcode} with {operand[:40]}")
        return f"P::set({self._registers[operand.strip()]}, {value});"

    def _type(self, kind: str | None) -> str:
        if not (kind and _TYPE.fullmatch(kind)):
            raise Untranslatable(self._opcode)
        return f"P::{kind}"


@functools.cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("ptx_instructions.toml").read_text(encoding="utf-8"))
