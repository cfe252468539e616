"""The workflows that an agent follows, as text."""

from pathlib import Path
from string import Template


def instructions() -> str:
    return _text("instructions")


def port_project(path: str, targets: str = "gfx942 and gfx1100") -> str:
    """Port a CUDA project to AMD, and prove what can be proved without the hardware."""
    return Template(_text("port_project")).substitute(path=path, targets=targets)


def _text(name: str) -> str:
    return Path(__file__).with_name(f"{name}.md").read_text(encoding="utf-8")


PROMPTS = (port_project,)
