"""A user's shell command, and the machine's lock on timing."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from wavesmith.tools.base import process, sandbox, settings, store
from wavesmith.tools.base.errors import WavesmithError


class CommandFailed(WavesmithError):
    def __init__(self, command: "Command", finished: process.Finished) -> None:
        advice = "Raise timeout_seconds, or shorten the run." if finished.timed_out else "Run it by hand to see why."
        if finished.sandboxed and "Read-only file system" in finished.stderr:
            advice = "In the sandbox it can write only to its working folder and /tmp."
        super().__init__(f"The {command.role} `{command.text[:200]}` {finished.describe_failure()}\n{advice}")
        self.command = command


@dataclass(frozen=True)
class Command:
    role: str
    text: str
    cwd: Path
    timeout: float
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()

    def run(self) -> process.Finished:
        """It may write only inside `cwd`. A run that fails is never a timing."""
        if not self.text.strip():
            raise WavesmithError(f"The {self.role} is empty. Give a shell command.")
        finished = sandbox.run(
            sandbox.shell(self.text),
            cwd=self.cwd,
            writable=[self.cwd],
            readable=self.readable,
            hidden=self.hidden,
            timeout=self.timeout,
        )
        if not finished.ok:
            raise CommandFailed(self, finished)
        return finished

    def seconds(self) -> float:
        return self.run().seconds


def exclusive_timing() -> AbstractContextManager[None]:
    """Two measurements at once would disturb each other."""
    return store.locked(settings.home() / "timing.lock", "another measurement to finish")
