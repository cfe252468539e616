"""`rocm-smi`, as JSON, as `GPU[0] : key: value` lines, or as its concise table."""

import re
from collections import defaultdict

from wavesmith.tools.hardware.detect.device import Gpu
from wavesmith.tools.hardware.detect.readers import fields


def read(report: str) -> list[Gpu]:
    cards: dict[int, dict[str, str]] = defaultdict(dict)
    if "Concise Info" in report or re.search(r"\bDID,\s+GUID", report):
        for index, rest in re.findall(r"^[ \t]*(\d{1,3})[ \t]+(.*%.*)", report, re.MULTILINE):
            for key, pattern in (("device id", r"0x[0-9a-f]{4}"), ("compute partition", r"\b[SDTQC]PX\b")):
                cards[int(index)][key] = found[0] if (found := re.search(pattern, rest)) else ""
    for index, key, value in re.findall(r"^[ \t]*GPU\[(\d{1,3})\][ \t]*:([^:\n]+):(.*)", report, re.MULTILINE):
        cards[int(index)][key.strip().lower()] = value.strip()
    for document in fields.json_documents(report):
        for name, card in document.items() if isinstance(document, dict) else ():
            if re.fullmatch(r"card\d{1,3}", name) and isinstance(card, dict):
                cards[int(name[4:])] |= {key.lower(): str(value) for key, value in card.items()}
    return [_gpu(card) for _, card in sorted(cards.items())]


def _gpu(card: dict[str, str]) -> Gpu:
    name = fields.first(card, "card series", "device name")
    return Gpu(
        name="" if name.startswith("0x") else name,
        arch=fields.gfx(card.get("gfx version")),
        memory_gib=fields.gibibytes(card.get("vram total memory (b)")),
        partition=fields.first(card, "compute partition") or None,
        pci_address=fields.pci_address(card.get("pci bus")),
        pci_id=fields.integer(fields.first(card, "device id", "gpu id")),
    )
