"""`session_breakdown.json`, for dashboards that read Hyperloom's. What was not measured is null."""

import json
import statistics
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import wavesmith
from wavesmith.tools.campaign.records import Evaluation
from wavesmith.tools.campaign.report.story import Story, without_secrets

_SCHEMA = "hyperloom.session_breakdown.v5.0"


def write(story: Story) -> str:
    campaign, finish, final = story.campaign, story.finish, story.finish.final
    confirmed = final if final and final.verdict == "keep" else None
    elapsed = datetime.fromisoformat(finish.time) - datetime.fromisoformat(campaign.time)
    whole = confirmed and confirmed.end_to_end
    before = (
        (final.parent_seconds, final.parent_metric_values)
        if final and final.seconds
        else (campaign.seconds, campaign.metric_values)
    )
    document = {
        "schema_version": _SCHEMA,
        "exporter_version": f"wavesmith-{wavesmith.__version__}",
        "exported_at_utc": finish.time,
        "session": {
            "session_id": campaign.id,
            "created_at_utc": campaign.time,
            "ended_at_utc": finish.time,
            "stop_reason": story.stop and story.stop.kind,
            "max_minutes": campaign.max_minutes,
            "elapsed_minutes": round(elapsed.total_seconds() / 60, 2),
            "session_dir": str(campaign.workspace),
        },
        "workload": {
            **dict.fromkeys(("model_name", "framework", "gpu_type")),
            **campaign.model_dump(include={"path", "build", "check", "benchmark", "kernel", "metric", "measured_on"}),
        },
        "baseline": _figures(*before),
        "final": {
            **_figures(*((final.seconds, final.metric_values) if final else ((), ()))),
            "cumulative_gain_pct_validated": _percent(confirmed.speedup) if confirmed else None,
            "interval": confirmed and confirmed.interval,
            "end_to_end_gain_pct": _percent(whole.speedup) if whole else None,
            "action_path": [one.owner for one in story.winning_path],
            "extra_envs": dict(one.split("=", 1) for one in without_secrets(story.settings.env)),
        },
        "phase_timeline": [
            _event(campaign.time, "baseline", campaign.id, None),
            *(_event(one.time, "evaluate", one.owner, one) for one in story.tree.evaluations),
            _event(finish.time, "validate", finish.winner or campaign.id, final),
        ],
        "optimizations": {
            "available": True,
            "attempts": [_attempt(story, one) for one in story.tree.evaluations],
            "entries": [_entry(story, at, one) for at, one in enumerate(story.winning_path if confirmed else ())],
        },
        "warnings": story.warnings,
    }
    return json.dumps(document, indent=1) + "\n"


def _figures(seconds: Sequence[float], metric_values: Sequence[float]) -> dict[str, float | None]:
    """A metric may count tokens, but nothing says on how many GPUs."""
    middles = {"seconds": seconds, "metric": metric_values}
    known = {name: statistics.median(values) if values else None for name, values in middles.items()}
    return dict.fromkeys(("throughput_tok_s_per_gpu", "accuracy", "ttft_mean_ms", "e2el_mean_ms")) | known


def _percent(speedup: float | None) -> float | None:
    return round(100 * (speedup - 1), 2) if speedup else None


def _event(time: str, action: str, task: str, evaluation: Evaluation | None) -> dict[str, Any]:
    return {
        "ts": time,
        "action": action,
        "task_id": task,
        "status": "failed" if evaluation and evaluation.verdict == "invalid" else "succeeded",
        "decision": evaluation and evaluation.verdict.upper(),
        "key_metric": _percent(evaluation.speedup) if evaluation else None,
        "key_metric_kind": "gain_pct",
    }


def _attempt(story: Story, evaluation: Evaluation) -> dict[str, Any]:
    return {
        "attempt_id": evaluation.id,
        "name": story.tree.branches[evaluation.owner].candidate.hypothesis,
        "ended_at": evaluation.time,
        "decision": evaluation.verdict.upper(),
        "decision_reason": evaluation.reasons[0],
        "adopted": evaluation in story.winning_path,
        "local_gain_pct": _percent(evaluation.speedup),
    }


def _entry(story: Story, index: int, evaluation: Evaluation) -> dict[str, Any]:
    candidate = story.tree.branches[evaluation.owner].candidate
    before, after = (_percent(story.tree.total(commit)) for commit in (candidate.parent_commit, evaluation.commit))
    return {
        "id": f"{story.campaign.id}:optimization:{index}",
        "stack_index": index,
        "adopted_attempt_id": evaluation.id,
        "name": candidate.hypothesis,
        "gain_pct": None if before is None or after is None else round(after - before, 2),
        "gain_method": "local_gain_projected",
        "local_gain_pct": _percent(evaluation.speedup),
        "cumulative_gain_pct": after,
        "ts": evaluation.time,
    }
