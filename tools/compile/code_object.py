"""Read an AMDGPU code object: a 64-bit ELF file whose kernels are described in a MessagePack note."""

import hashlib
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgpack

from wavesmith.tools.base.errors import WavesmithError

_METADATA_NOTE = 32
_ABSOLUTE_SYMBOL = 0xFFF1


class CodeObject:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        if not content.startswith(b"\x7fELF"):
            raise WavesmithError("The compiler wrote no code object. Remove flags that change the kind of output.")
        (table,) = struct.unpack_from("<Q", content, 0x28)
        size, count, names_index = struct.unpack_from("<3H", content, 0x3A)
        headers = [struct.unpack_from("<I20xQQ", content, table + index * size) for index in range(count)]
        names = content[headers[names_index][1] :]
        self._sections = {_string(names, name): content[start : start + length] for name, start, length in headers}

    def kernels(self) -> list[dict[str, Any]]:
        notes = (msgpack.unpackb(body) for kind, body in self._notes() if kind == _METADATA_NOTE)
        return [kernel for note in notes for kernel in note.get("amdhsa.kernels", [])]

    def constants(self) -> dict[str, int]:
        """Absolute symbols. From LLVM 19, `<kernel>.num_vgpr` counts VGPRs without the AGPRs."""
        names = self._sections.get(".strtab", b"")
        symbols = struct.iter_unpack("<I2xHQ8x", self._sections.get(".symtab", b""))
        return {_string(names, name): value for name, section, value in symbols if section == _ABSOLUTE_SYMBOL}

    def device_hash(self) -> str:
        """Covers code, data and metadata, but no symbol table: that is where the module's fingerprint lives."""
        hashed = hashlib.sha256()
        for name in (".text", ".rodata", ".data", ".note"):
            hashed.update(hashlib.sha256(self._sections.get(name, b"")).digest())
        return hashed.hexdigest()[:16]

    def _notes(self) -> Iterator[tuple[int, bytes]]:
        notes, offset = self._sections.get(".note", b""), 0
        while offset + 12 <= len(notes):
            name_size, size, kind = struct.unpack_from("<3I", notes, offset)
            start = offset + 12 + (name_size + 3) // 4 * 4
            yield kind, notes[start : start + size]
            offset = start + (size + 3) // 4 * 4


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.index(b"\0", offset)].decode(errors="replace")
