"""The `compare_results` tool."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from wavesmith.tools.base import paths
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Offset
from wavesmith.tools.bench.compare import bounds, derived, judging, matching, paging, remarks
from wavesmith.tools.bench.compare.model import STORED, Pair, Results
from wavesmith.tools.bench.compare.results import Comparison, Input, Row, rounded

STORED_DRIFT, OUTSIDE_DRIFT = 0.3, 0.05
"""Agents measure on shared machines while they build; people usually keep theirs quiet for a benchmark."""


def compare_results(
    baseline: Annotated[str, Field(description="A result id or a file.")],
    candidate: Annotated[str | None, Field(description="Likewise. Without it, baseline is examined alone.")] = None,
    filter: Annotated[str | None, Field(description="Keep rows whose name contains every word of this.")] = None,
    formulas: Annotated[Sequence[str], Field(description="Metrics: `gflops = 2*m*n*k / seconds / 1e9`.")] = (),
    thresholds: Annotated[Sequence[str], Field(description="Labels: `starved: bandwidth_share < 0.5`.")] = (),
    gpu: Annotated[str | None, Field(description="Product, for the bandwidth bound. Default: the file's.")] = None,
    baseline_gpu: Annotated[str | None, Field(description="Where the baseline ran on another.")] = None,
    bandwidth_gbs: Annotated[float | None, Field(ge=1e-3, le=1e9, description="Replaces gpu's listed one.")] = None,
    active_parameters: Annotated[float | None, Field(ge=1, le=1e15, description="Of an MoE model: 3.6e9.")] = None,
    repetitions: Annotated[int | None, Field(ge=1, le=10**6, description="llama-bench's -r, if not recorded.")] = None,
    pool_repeats: Annotated[bool, Field(description="A file's repeated rows or runs are samples of one.")] = False,
    drift_percent: Annotated[
        float | None, Field(ge=0, le=1000, description="What separate runs may differ by. Default: 30 stored, 5 files.")
    ] = None,
    export: Annotated[Sequence[Literal["json", "csv", "xlsx", "html"]], Field(description="Write all rows.")] = (),
    output_dir: Annotated[str | None, Field(description="For export. Default: the workspace.")] = None,
    limit: Annotated[int | None, Field(ge=1, le=10_000, description="Most rows. Default: what fits.")] = None,
    offset: Offset = 0,
) -> Comparison:
    """Compare benchmark results row by row: speedup (over 1 is better), verdict, derived metrics, bottleneck labels.

    Reads run_benchmark's result ids and the output of Google Benchmark, llama-bench, vLLM and SGLang, pasted or aborted
    too. One input alone is listed, or its variants or tables are compared. The html export has charts.
    """
    from wavesmith.tools.bench.compare import exports, readers

    rules = derived.Rules(formulas, thresholds)
    folder = paths.writable(output_dir) if output_dir else None
    inputs = [readers.load(given, repetitions) for given in (baseline, candidate) if given is not None]
    if inputs[0].family != inputs[-1].family:
        raise WavesmithError(
            f"The baseline is from {inputs[0].family} and the candidate from {inputs[-1].family}, which measure "
            "different things. Give two results of one kind, or one alone to list it."
        )
    stored = inputs[0].family == STORED
    if not stored:
        matching.unify_spellings(inputs)
    assumed: list[str] = []
    for results, named in zip(inputs, (baseline_gpu, None), strict=False):
        if pool_repeats and not stored:
            matching.pool(results)
        assumed += bounds.attach(results, named or gpu, None if named else bandwidth_gbs, active_parameters)

    pairs = matching.across(*inputs) if len(inputs) > 1 else matching.within(inputs[0])
    if filter:
        pairs = _matching(pairs, filter)
    drift = (STORED_DRIFT if stored else OUTSIDE_DRIFT) if drift_percent is None else drift_percent / 100
    rows = [_annotated(judging.row(pair, drift, listing=len(inputs) == 1), pair, rules) for pair in pairs]
    rules.check_applied()

    ratios = [row.speedup for row in rows if row.speedup and row.note != judging.OTHER_WORK]
    whole = Comparison(
        inputs=list(map(_describe, inputs)),
        verdicts=Counter(row.verdict or "listed" for row in rows),
        geometric_mean_speedup=rounded(statistics.geometric_mean(ratios)) if ratios else None,
        total_rows=len(rows),
        rows=rows,
        errors=remarks.errors(inputs),
        warnings=remarks.warnings(inputs, pairs),
        notes=remarks.notes(inputs, pairs, rows, drift) + list(dict.fromkeys(assumed))[:8],
    )
    if export:
        whole.files = exports.write(whole, pairs, export, folder)
    return paging.page(whole, rules.headlines, limit, offset)


def _matching(pairs: list[Pair], words: str) -> list[Pair]:
    kept = [pair for pair in pairs if all(word in pair.name.casefold() for word in words.casefold().split())]
    if not kept:
        examples = ", ".join(repr(pair.name[:100]) for pair in pairs[:3])
        raise WavesmithError(f"No row's name contains {words[:80]!r}. The {len(pairs)} names start with {examples}.")
    return kept


def _annotated(row: Row, pair: Pair, rules: derived.Rules) -> Row:
    if subject := pair.candidate or pair.baseline:
        row.metrics, row.labels = rules.apply(subject, row.speedup)
    if pair.baseline and pair.candidate:
        row.baseline_metrics, row.baseline_labels = rules.apply(pair.baseline, None)
    return row


def _describe(results: Results) -> Input:
    devices = dict.fromkeys(f"{one.device[:100]} ({one.device_kind})" for one in results.measurements if one.device)
    return Input(
        source=results.source,
        format=results.format,
        tables=len(results.tables()),
        rows=len(results.measurements),
        devices=list(devices)[:4],
    )
