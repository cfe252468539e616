"""What the tools' results and arguments have in common."""

import math
from typing import Annotated, Any, Literal, cast

from pydantic import BaseModel, ConfigDict, Field

Evidence = Literal["compiled", "emulated", "measured", "detected", "documented", "estimated", "unknown"]
"""How a result is known. `detected`: read from a driver, a probe or source text. `documented`: from a cited source."""

Limit = Annotated[int, Field(ge=1, le=10_000, description="Most rows to return.")]
Offset = Annotated[int, Field(ge=0, description="Rows to skip.")]


class Result(BaseModel):
    """Base of every result and of the rows inside it."""

    # Building validators on first use keeps the server's start short.
    model_config = ConfigDict(defer_build=True, extra="forbid")

    def as_json(self) -> dict[str, Any]:
        """Plain data that any client accepts: NaN, or a file name that is not Unicode, would fail the call."""
        return cast(dict[str, Any], _wire_safe(self.model_dump()))


def _wire_safe(value: object) -> object:
    if isinstance(value, dict):
        return {key: _wire_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_wire_safe(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
