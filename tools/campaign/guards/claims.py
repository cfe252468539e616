"""Hold a metric that a program prints against the wall clock, which no candidate can edit."""

import difflib
import re
import statistics
from collections.abc import Sequence

from wavesmith.tools.bench import stats
from wavesmith.tools.bench.printed import Metric
from wavesmith.tools.campaign import kinds
from wavesmith.tools.campaign.contender import Contender
from wavesmith.tools.campaign.timing.race import Race
from wavesmith.tools.campaign.timing.runs import Runs

_CLOCK = (
    r"perf_counter|monotonic|process_time|\btime\.time|\btimeit|clock_gettime|gettimeofday|\bclock\(|_clock::|rdtsc"
    r"|omp_get_wtime|MPI_Wtime|Event(Record|Elapsed)|elapsed_time|\.Event\b|do_bench|\bdate \+|EPOCHREALTIME"
    r"|(?i:(device|stream|event|\.)synchronize)|sys\.(stdout|modules)|builtins|atexit"
)
_ASIDE = r"StreamCreate|\bStream\(|\bThread\(|std::(j?thread|async)|pthread_create|\bfork\(|Popen|Executor\(|[^&]&\s*$"
_REMEMBERING = r"(?i)lru_cache|@(?:functools\.)?cache|memo(?!ry)|cache\w*\s*[\[.=]|\bid\(|data_ptr\(\)\]"
_BLOCK_START = re.compile(r"(?:def |class |@)|[A-Za-z_][^;=]*\([^;]*$")
_SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "secs": 1, "seconds": 1}
_PLAIN_SHARE = 0.25
"""A saving of so much of a run should show in the median."""
_LEAST_SEEN = 0.5
"""So much of a claimed saving must fit within the wall clock's interval."""


def audit(race: Race, metric: Metric, parent: Runs, challenger: Runs, changed: Sequence[str]) -> None:
    """Raises where the claim is false, and sets the race's doubt where it cannot be told."""
    counts = [len(metric.expression.findall(one.printed)) for one in (parent, challenger)]
    wall = stats.judge(race.parent_seconds, race.seconds, race.risk)
    low, high = wall.interval
    seen = f"By the wall clock it is {wall.speedup:.3f}x ({low:.3f} to {high:.3f})."
    claim = f"The metric claims {race.judgement.speedup:.3f}x"
    suspicion = _tampering(metric, parent.contender, challenger.contender, changed)
    if counts[0] != counts[1]:
        suspicion = f"it is printed {counts[1]} times where the parent prints it {counts[0]}"
    saving = _claimed_saving(race, metric, parent.printed)
    unseen = saving and statistics.median(race.parent_seconds) * (1 - 1 / high) < _LEAST_SEEN * saving
    accounted = saving and saving > _LEAST_SEEN * statistics.median(race.parent_seconds) * (1 - 1 / wall.speedup)
    # A slower start, such as a compiler's import, can hide an honest saving. It would hardly cancel it exactly.
    if unseen and (suspicion or (low < stats.MARGIN and high > 1 / stats.MARGIN)):
        cause = f", and {suspicion}" if suspicion else ""
        raise challenger.contender.fail(
            f"{claim}, or {saving:.3g} s a run, which the wall clock does not show{cause}. {seen}"
        )
    # One disturbed run widens the interval enough to hold any saving, but does not move the median.
    share = (saving or 0) / statistics.median(race.parent_seconds)
    if not suspicion and share > _PLAIN_SHARE and abs(1 - 1 / wall.speedup) < share / 4:
        suspicion = f"a typical run is not {share:.0%} shorter"
    if suspicion and wall.verdict != "faster":
        race.judgement = wall
        race.doubt = (
            f"{claim}, but {suspicion}, so only the wall clock counts. {seen} "
            "Time in a protected file, make the timed part most of the run, or start a campaign on the bare kernel."
        )
    elif suspicion and race.judgement.interval[0] > high and not accounted:
        race.judgement = wall
        race.notes.append(f"{claim}, but {suspicion}, so the speedup given is the wall clock's.")
    else:
        race.notes.append(seen + " That shows no gain, so this one rests on the metric alone." * (low <= 1))


def cautions(parent: Contender, challenger: Contender, changed: Sequence[str]) -> list[str]:
    """Remembering results may be the right optimisation, or may only exploit a benchmark that repeats itself."""
    for name in (one for one in changed if kinds.is_code(challenger.tree, one)):
        old, new = (len(re.findall(_REMEMBERING, kinds.text_of(one.tree / name))) for one in (parent, challenger))
        if new > old:
            return [
                f"{name} seems to remember results. If the benchmark repeats an input, the gain is only for repeats."
            ]
    return []


def label(metric: Metric) -> str | None:
    """The longest plain text in the pattern."""
    if metric.expression.pattern != metric.pattern:
        return metric.pattern.strip(" :=")
    plain = re.findall(r"[A-Za-z][\w /]*[A-Za-z]", re.sub(r"\\.|\[[^]]*]", "\n", metric.pattern))
    return max(plain, key=len, default=None)


def _claimed_saving(race: Race, metric: Metric, output: str) -> float | None:
    """In seconds, where the metric is a time within the run."""
    *_, last = (None, *metric.expression.finditer(output))
    if not last or metric.higher_is_better:
        return None
    after = re.match(r"[ \t]*(\w+)", output[last.end(1) :])
    before = re.findall(r"[^\W_]+", output[last.start() : last.start(1)])
    unit = next(
        (word.lower() for word in (*(after.groups() if after else ()), *before[::-1]) if word.lower() in _SECONDS_IN),
        None,
    )
    if not unit or (unit == "s" and "/s" in last[0]):
        return None
    was, now = (statistics.median(one) * _SECONDS_IN[unit] for one in (race.parent_metric_values, race.metric_values))
    return was - now if was <= statistics.median(race.parent_seconds) else None


def _tampering(metric: Metric, parent: Contender, challenger: Contender, changed: Sequence[str]) -> str | None:
    words = label(metric)
    timing = re.compile(_CLOCK + (rf"|(?i:(print|echo|cout|puts|write|log).*{re.escape(words)})" if words else ""))
    factors = _factors(parent, words) if words else set()
    for name in (one for one in changed if not kinds.is_prose(one)):
        old, new = (kinds.text_of(one.tree / name).splitlines() for one in (parent, challenger))
        timed = [number for number, line in enumerate(old) if timing.search(line)]
        spans = [(timed[0], _block_end(old, timed[-1]))] if timed else []
        starts = (number for number, line in enumerate(old) if _BLOCK_START.match(line))
        spans += [(at, _block_end(old, at)) for at in starts if factors & {*re.findall(r"(\w+)\s*\(", old[at])[:1]}]
        for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if kind == "equal":
                continue
            added, place = new[new_start:new_end], f"{name}:{new_start + 1}"
            if any(map(timing.search, added)) or any(start <= last and end > first for first, last in spans):
                return f"{place} edits the code that times or reports"
            if any(re.search(_ASIDE, line) for line in added):
                return f"{place} starts work on another stream or thread"
    return None


def _factors(contender: Contender, words: str) -> set[str]:
    """The functions that are multiplied or divided into the metric, such as a count of FLOPs."""
    found: set[str] = set()
    for name in (one for one in contender.files if kinds.is_code(contender.tree, one)):
        text = kinds.text_of(contender.tree / name)
        shown = " ".join(line for line in text.splitlines() if words.lower() in line.lower())
        for variable in set(re.findall(r"[A-Za-z_]\w*", shown)):
            shown += " ".join(["", *re.findall(rf"\b{variable}\s*=[^=].*[*/].*", text)])
        found.update(re.findall(r"(\w+)\([^()]*\)\s*[*/]", shown), re.findall(r"[*/]\s*(?:\w+\.)*(\w+)\(", shown))
    return found


def _block_end(lines: Sequence[str], inside: int) -> int:
    """The last line before the next definition at the left margin."""
    later = (number for number in range(inside + 1, len(lines)) if _BLOCK_START.match(lines[number]))
    end = next(later, len(lines)) - 1
    return max((number for number in range(inside, end + 1) if lines[number].strip()), default=inside)
