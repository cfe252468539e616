"""The parts of SVG that every picture needs."""

from collections.abc import Iterable
from html import escape


def document(width: float, height: float, parts: Iterable[str]) -> str:
    frame = f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13"'
    background = f'<rect width="{width}" height="{height}" fill="white"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', background, *parts, "</svg>\n"])


def text(x: float, y: float, content: str, anchor: str = "middle") -> str:
    printable = "".join(filter(str.isprintable, content))
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(printable)}</text>'
