"""The `run_benchmark` tool."""

import json
import os
import shlex
import statistics
import uuid
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from wavesmith.tools.base import paths, sandbox, settings, store, text
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Evidence, Result
from wavesmith.tools.bench import sampling, stats
from wavesmith.tools.bench.command import Command, exclusive_timing
from wavesmith.tools.hardware import cpu

FORMAT_VERSION = 1
Budget = Annotated[float, Field(gt=0, le=86_400, description="Stop an undecided comparison after this.")]
Timeout = Annotated[float, Field(gt=0, le=86_400, description="For each run of a command.")]
_SHORTEST_TRUSTED_SECONDS = 0.05


class Benchmark(Result):
    evidence: Evidence = "measured"
    result_id: str
    measured_on: str
    sandbox: sandbox.Isolation
    runs: int
    median_seconds: float
    noise: float
    baseline_median_seconds: float | None = None
    verdict: stats.Verdict | None = None
    speedup: float | None = None
    interval: list[float] | None = None
    output: str
    warnings: list[str]


def run_benchmark(
    command: Annotated[str | None, Field(description="Shell command to time.")] = None,
    path: Annotated[str | None, Field(description="A program to time, instead of command.")] = None,
    cwd: Annotated[str, Field(description="Working folder, and the only one it may write to.")] = ".",
    baseline_command: Annotated[str | None, Field(description="Compare against this, interleaved.")] = None,
    baseline_cwd: Annotated[str | None, Field(description="Default: cwd.")] = None,
    runs: Annotated[int, Field(ge=1, le=1000, description="Without a baseline.")] = 10,
    budget_seconds: Budget = 30,
    timeout_seconds: Timeout = 600,
) -> Benchmark:
    """Time a command by the wall clock. With a baseline: a verdict, and the speedup with its 99% interval.

    `same` means within 2%; `inconclusive` means that the noise was too large for the budget.
    """
    timed = Command(
        "command", _command_text(command, path), paths.writable(paths.existing(cwd, "folder")), timeout_seconds
    )
    outputs: dict[str, list[str]] = {}

    def measure(which: Command) -> sampling.Measure:
        def once() -> float:
            finished = which.run()
            outputs.setdefault(which.role, []).append(text.tail(finished.stdout, 1000))
            return finished.seconds

        return once

    comparison = None
    with exclusive_timing():
        if baseline_command is None and baseline_cwd is None:
            samples = sampling.sample(measure(timed), runs)
        else:
            folder = paths.writable(paths.existing(baseline_cwd or cwd, "folder"))
            baseline = Command(
                "baseline", timed.text if baseline_command is None else baseline_command, folder, timed.timeout
            )
            comparison = sampling.compare(measure(baseline), measure(timed), budget_seconds)
            samples = comparison.candidate
    result = Benchmark(
        result_id=f"result-{uuid.uuid4().hex[:10]}",
        measured_on=measured_on(),
        sandbox=sandbox.isolation(),
        runs=len(samples),
        median_seconds=round(statistics.median(samples), 6),
        noise=round(stats.noise(samples), 4),
        output=outputs["command"][-1],
        warnings=short_run_warning(samples),
    )
    if comparison:
        result.baseline_median_seconds = round(statistics.median(comparison.baseline), 6)
        result.verdict, result.speedup = comparison.judgement.verdict, round(comparison.judgement.speedup, 4)
        result.interval = [round(end, 4) for end in comparison.judgement.interval]
        if (
            len(set(outputs["command"])) == len(set(outputs["baseline"])) == 1
            and result.output != outputs["baseline"][0]
        ):
            result.warnings.append("The two commands print different things. Check that they do the same work.")
    record = {
        "format": FORMAT_VERSION,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": timed.text,
        "cwd": str(timed.cwd),
        "seconds": samples,
        "baseline": comparison and {"command": baseline.text, "cwd": str(baseline.cwd), "seconds": comparison.baseline},
        "result": result.model_dump(),
    }
    store.write_atomically(settings.vault() / "results" / f"{result.result_id}.json", json.dumps(record))
    return result


def measured_on() -> str:
    return f"the wall clock of {cpu.describe()}"


def short_run_warning(samples: list[float]) -> list[str]:
    if statistics.median(samples) >= _SHORTEST_TRUSTED_SECONDS:
        return []
    return ["A run is under 50 ms, so starting the process is much of its time and hides gains. Give it more work."]


def _command_text(command: str | None, path: str | None) -> str:
    if command is not None and path is None:
        return command
    if path is None or command is not None:
        raise WavesmithError("Give either command or path.")
    program = paths.existing(path, "file")
    if not os.access(program, os.X_OK):
        raise WavesmithError(f"{program} is not executable. Build it, or give the command that runs it.")
    return shlex.quote(str(program))
