"""Numbers in JSON and in pasted text."""

import re

PRINTED = r"\d[\d.,]{0,30}(?:[eE][-+]?\d{1,3})?"
_SMALLEST, _LARGEST = 1e-30, 1e30
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def number(cell: object) -> float | None:
    """None for anything that no benchmark measures, so that later arithmetic cannot overflow."""
    if isinstance(cell, bool) or not isinstance(cell, int | float | str):
        return None
    try:
        value = float(_plain(cell) if isinstance(cell, str) else cell)
    except (ValueError, OverflowError):
        return None
    return value if value == 0 or _SMALLEST < abs(value) < _LARGEST else None


def rounding(printed: str) -> float:
    """Half of the last printed digit."""
    digits, _, exponent = _plain(printed).lower().partition("e")
    return number(f"0.5e{int(exponent or 0) - len(digits.partition('.')[2])}") or 0


def identifier(name: str) -> str:
    """A name that a formula can use."""
    return re.sub(r"^(?=\d)", "_", re.sub(r"\W+", "_", name.replace("/", "_per_")).strip("_"))


def _plain(printed: str) -> str:
    """The last mark is the decimal one, unless commas alone group the digits in threes."""
    printed = printed.strip()
    if printed.rfind(",") > printed.rfind(".") and not _GROUPED.fullmatch(printed):
        return printed.replace(".", "").replace(",", ".")
    return printed.replace(",", "")
