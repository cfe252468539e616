"""The articles in `articles/`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Article:
    slug: str
    text: str

    @property
    def title(self) -> str:
        return self.text.partition("\n")[0].removeprefix("# ")


def articles() -> list[Article]:
    files = sorted(Path(__file__).with_name("articles").glob("*.md"))
    return [Article(file.stem, file.read_text(encoding="utf-8")) for file in files]
