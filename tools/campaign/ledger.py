"""The record of every campaign, in SQLite. Rows are JSON, and evaluations are only ever added."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from wavesmith.tools.base import settings
from wavesmith.tools.base.errors import WavesmithError, suggest

FORMAT_VERSION = 1
BASELINE = "baseline"
Verdict = Literal["keep", "revert", "inconclusive", "invalid", "untimed"]


class Row(BaseModel):
    model_config = ConfigDict(defer_build=True)

    id: str
    owner: str = ""
    """The campaign of a candidate, or the candidate of an evaluation."""
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Campaign(Row):
    path: str
    build: str | None
    check: str
    benchmark: str
    protected: list[str]
    linked: list[str]
    timeout_seconds: float
    budget_seconds: float
    commit: str = ""
    generated: list[str] = Field(default_factory=list)
    """Files that the commands create, which are never part of a candidate."""
    seconds: list[float] = Field(default_factory=list)

    @property
    def vault(self) -> Path:
        return settings.vault() / "campaigns" / self.id

    @property
    def workspace(self) -> Path:
        return settings.workspace() / self.id


class Candidate(Row):
    hypothesis: str
    parent: str
    parent_commit: str


class Evaluation(Row):
    commit: str
    verdict: Verdict
    reasons: list[str]
    changed_files: list[str]
    speedup: float | None = None
    interval: list[float] | None = None
    measured_on: str | None = None
    parent_seconds: list[float] = Field(default_factory=list)
    seconds: list[float] = Field(default_factory=list)


Kind = TypeVar("Kind", Campaign, Candidate, Evaluation)


def new_id(kind: type[Row]) -> str:
    return f"{kind.__name__.lower()}-{uuid.uuid4().hex[:8]}"


def add(row: Row) -> None:
    with _database() as database:
        values = (row.id, type(row).__name__, row.owner, row.model_dump_json())
        database.execute("INSERT INTO rows (id, kind, owner, body) VALUES (?, ?, ?, ?)", values)


def get(kind: type[Kind], identifier: str) -> Kind:
    with _database() as database:
        found = database.execute("SELECT body FROM rows WHERE kind = ? AND id = ?", (kind.__name__, identifier))
        if row := found.fetchone():
            return kind.model_validate_json(row[0])
        latest = database.execute("SELECT id FROM rows WHERE kind = ? ORDER BY rowid DESC LIMIT 5", (kind.__name__,))
        known = [name for (name,) in latest]
    hint = suggest(identifier, known) or (f" The latest are {', '.join(known)}." if known else " None exists yet.")
    raise WavesmithError(f"There is no {kind.__name__.lower()} {identifier[:80]!r}.{hint}")


def owned_by(kind: type[Kind], owner: str) -> list[Kind]:
    """Oldest first."""
    with _database() as database:
        rows = database.execute(
            "SELECT body FROM rows WHERE kind = ? AND owner = ? ORDER BY rowid", (kind.__name__, owner)
        )
        return [kind.model_validate_json(body) for (body,) in rows]


def latest_evaluation(candidate: Candidate) -> Evaluation | None:
    return next(reversed(owned_by(Evaluation, candidate.id)), None)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = settings.vault() / "ledger.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database, database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise WavesmithError(f"{path} was written by a newer Wavesmith (format {version}). Upgrade Wavesmith.")
            if not version:
                database.executescript(
                    "BEGIN IMMEDIATE;"
                    "CREATE TABLE IF NOT EXISTS rows (id TEXT PRIMARY KEY, kind TEXT, owner TEXT, body TEXT);"
                    "CREATE INDEX IF NOT EXISTS by_owner ON rows (kind, owner);"
                    f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
                )
            yield database
    except sqlite3.Error as error:
        raise WavesmithError(
            f"The ledger {path} cannot be used: {error}. Check the disk, or move the file away."
        ) from error
