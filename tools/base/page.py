"""One self-contained HTML page. Plain strings are always escaped; only `Markup` passes through."""

import html
from collections.abc import Iterable, Sequence

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 76rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem } h3 { font-size: 1rem }
svg { display: block; width: 100%; height: auto } pre, .scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; width: 100% }
th, td { border-bottom: 1px solid #dde2e8; padding: .3rem .6rem; text-align: left; vertical-align: top }
pre { font-size: 12px } td pre { white-space: pre-wrap } .narrow { max-width: 46rem } .wide { min-width: 19rem }
th { background: #f3f5f8 } td { overflow-wrap: break-word }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.good { color: #0b6e4f } .bad { color: #b3261e } .caution { color: #855400 } .quiet { color: #5b6673 }
"""


class Markup(str):
    """HTML or SVG that is safe as it is."""


def escape(content: object) -> Markup:
    if isinstance(content, Markup):
        return content
    text = "" if content is None else str(content)
    return Markup(html.escape("".join(one for one in text if one.isprintable() or one in "\n\t")))


def element(tag: str, *children: object, style: str = "") -> Markup:
    """`style` is a class of the page: number, narrow, wide, good, bad, caution or quiet."""
    attribute = f' class="{escape(style)}"' * bool(style)
    return Markup(f"<{tag}{attribute}>{''.join(map(escape, children))}</{tag}>")


def bullets(items: Iterable[object], style: str = "") -> Markup:
    listed = [element("li", item) for item in items]
    return element("ul", *listed, style=style) if listed else Markup()


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], numbers: Sequence[str] = ()) -> Markup:
    """The columns named in `numbers` are set to the right."""
    styles = ["number" * (heading in numbers) for heading in headings]

    def line(tag: str, cells: Sequence[object]) -> Markup:
        return element("tr", *(element(tag, cell, style=style) for cell, style in zip(cells, styles, strict=True)))

    body = element("tbody", *(line("td", row) for row in rows))
    return element("div", element("table", element("thead", line("th", headings)), body), style="scroll")


def document(title: str, *parts: object) -> str:
    """Its policy lets it load nothing and run nothing."""
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"{element('title', title)}<style>{_STYLE}</style></head><body>",
            element("h1", title),
            *map(escape, parts),
            "</body></html>\n",
        ]
    )
