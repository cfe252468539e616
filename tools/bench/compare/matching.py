"""Decide which measurement is compared with which, and give each pair a name of its own."""

import dataclasses
import itertools
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from wavesmith.tools.bench.compare.model import STORED, Measurement, Pair, Results

Side = Sequence[Measurement]
_THE_WORK = {"model", "file", "group", "rate", "concurrency", "batch", "input", "output", "dataset"}
"""Settings that say what was run, not how. Where a file has several values of one, they must match."""
_WORKLOAD_TOLERANCE = 0.1


def across(baseline: Results, candidate: Results) -> list[Pair]:
    pairs = _match(baseline.measurements, candidate.measurements)
    if baseline.family == STORED and not any(pair.baseline and pair.candidate for pair in pairs):
        pairs = _match_subjects(baseline, candidate)
    return _named(pairs, baseline.measurements, candidate.measurements)


def within(results: Results) -> list[Pair]:
    """Variants against the first of their group, or tables against the first like them. The rest is listed."""
    if results.family == STORED:
        return _variants(results)
    references: list[Side] = []
    pairs: list[Pair] = []
    for table in results.tables():
        names = {one.name for one in table}
        alike = [
            other
            for other in references
            if any(one.name in names for one in other) and not workload_differences(other[0], table[0])
        ]
        same_work = [other for other in alike if _work(other) == _work(table)]
        matched = _match((same_work or alike)[0], table) if alike else []
        if any(pair.baseline and pair.candidate for pair in matched):
            pairs += matched
        if not same_work:
            references.append(table)
    used = {id(one) for pair in pairs for one in (pair.baseline, pair.candidate)}
    pairs += [Pair(one.name, one, None) for one in results.measurements if id(one) not in used]
    return _named(pairs, results.measurements, results.measurements)


def unify_spellings(inputs: Iterable[Results]) -> None:
    """Settings that were retyped, as `ROCM` for `ROCm`, take the first spelling."""
    first: dict[str, str] = {}
    for one in (one for results in inputs for one in results.measurements):
        for key, value in one.settings.items():
            plain = " ".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".")
            one.settings[key] = first.setdefault(plain, value)


def pool(results: Results) -> None:
    """Make rows of one name and the same settings the samples of one measurement."""
    groups: dict[object, list[Measurement]] = defaultdict(list)
    for one in results.measurements:
        groups[one.name, frozenset(one.settings.items())].append(one)
    results.measurements = []
    for first, *others in groups.values():
        merged = dataclasses.replace(first, table=1)
        if others and (values := [one.value for one in (first, *others) if one.value is not None]):
            merged.take(values)
            unlike = next(filter(None, (workload_differences(first, one) for one in others)), None)
            merged.failure = next((one.failure for one in (first, *others) if one.failure), None)
            merged.failure = merged.failure or (f"pools different workloads: {unlike[0]}" if unlike else None)
        results.measurements.append(merged)


def workload_differences(baseline: Measurement, candidate: Measurement) -> list[str]:
    return [
        f"{name} {amount:.4g} against {candidate.workload[name]:.4g}"
        for name, amount in baseline.workload.items()
        if not math.isclose(amount, candidate.workload.get(name, amount), rel_tol=_WORKLOAD_TOLERANCE)
    ]


def _match(baseline: Side, candidate: Side) -> list[Pair]:
    before, after = _values(baseline), _values(candidate)
    # A setting with no value in common is what is being compared, such as ROCm against Vulkan.
    keys = [
        key
        for key in before.keys() & after.keys()
        if max(len(before[key]), len(after[key])) > 1 and (before[key] & after[key] or key in _THE_WORK - {"file"})
    ]
    buckets: dict[object, tuple[list[Measurement], list[Measurement]]] = defaultdict(lambda: ([], []))
    for index, side in enumerate((baseline, candidate)):
        for one in side:
            buckets[one.name, *(one.settings.get(key) for key in keys)][index].append(one)
    pairs = []
    for old, new in buckets.values():
        one_for_all = min(len(old), len(new)) == 1
        for first, second in itertools.product(old, new) if one_for_all else itertools.zip_longest(old, new):
            pairs.append(Pair((first or second).name, first, second))
    return pairs


def _match_subjects(baseline: Results, candidate: Results) -> list[Pair]:
    """Stored results of different programs: pair what each measured, where a group holds only one such variant."""

    def subjects(results: Results) -> dict[str, Measurement]:
        groups = _groups(results.measurements[-1:] if results.has_baseline else results.measurements)
        return {group if len(groups) > 1 else "": members[0] for group, members in groups.items() if len(members) == 1}

    old, new = subjects(baseline), subjects(candidate)
    pairs = [Pair(f"{new[key].name} against {old[key].name}", old[key], new[key]) for key in old if key in new]
    used = {id(one) for pair in pairs for one in (pair.baseline, pair.candidate)}
    pairs += [Pair(one.name, one, None) for one in baseline.measurements if id(one) not in used]
    return pairs + [Pair(one.name, None, one) for one in candidate.measurements if id(one) not in used]


def _variants(results: Results) -> list[Pair]:
    pairs = []
    for members in [results.measurements] if results.has_baseline else _groups(results.measurements).values():
        first = next((one for one in members if results.has_baseline or not one.failure), members[0])
        rivals = [Pair(f"{one.name} against {first.name}", first, one, True) for one in members if one is not first]
        pairs += rivals or [Pair(first.name, first, None)]
    return _named(pairs, results.measurements, results.measurements)


def _groups(side: Side) -> dict[str, list[Measurement]]:
    groups = defaultdict(list)
    for one in side:
        groups[one.settings.get("group", "")].append(one)
    return groups


def _values(side: Iterable[Measurement]) -> dict[str, set[str]]:
    values = defaultdict(set)
    for one in side:
        for key, value in one.settings.items():
            values[key].add(value)
    return values


def _work(side: Side) -> dict[str, set[str]]:
    return {key: values for key, values in _values(side).items() if key in _THE_WORK}


def _named(pairs: list[Pair], baseline: Side, candidate: Side) -> list[Pair]:
    """Add the settings that vary, then the table and a number where those are not enough."""
    varying = [key for side in (baseline, candidate) for key, values in _values(side).items() if len(values) > 1]
    for pair in pairs:
        sides = list(filter(None, (pair.baseline, pair.candidate)))
        settings = {key: [one.settings[key] for one in sides if key in one.settings] for key in varying}
        shown = [f"{key}={' to '.join(dict.fromkeys(values))}" for key, values in settings.items() if values]
        pair.name += f" [{', '.join(shown)}]" * bool(shown)
    places = defaultdict(set)
    for pair in pairs:
        places[pair.name].add(_place(pair))
    for pair in pairs:
        pair.name += f" ({_place(pair)})" * (len(places[pair.name]) > 1)
    seen: Counter[str] = Counter()
    for pair in pairs:
        seen[pair.name] += 1
        pair.name += f" #{seen[pair.name]}" * (seen[pair.name] > 1)
    return pairs


def _place(pair: Pair) -> str:
    tables = dict.fromkeys(str(one.table) for one in (pair.candidate, pair.baseline) if one)
    return f"table {' against '.join(tables)}"
