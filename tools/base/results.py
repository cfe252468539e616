"""What the tools' results and arguments have in common."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Evidence = Literal["compiled", "emulated", "measured", "detected", "documented", "estimated", "unknown"]
"""How a result is known. `detected`: read from a driver, a probe or source text. `documented`: from a cited source."""

Limit = Annotated[int, Field(ge=1, le=10_000, description="Most rows to return.")]
Offset = Annotated[int, Field(ge=0, description="Rows to skip.")]


class Result(BaseModel):
    """Base of every result and of the rows inside it."""

    # Building validators on first use keeps the server's start short. Clients reject NaN and infinity.
    model_config = ConfigDict(defer_build=True, extra="forbid", ser_json_inf_nan="null")
