"""Results of `run_benchmark`."""

import statistics

from pydantic import ValidationError

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench.compare import unpaired
from wavesmith.tools.bench.compare.model import STORED, Measurement, Results
from wavesmith.tools.bench.compare.readers.documents import Object
from wavesmith.tools.bench.record import FORMAT_VERSION, Record, Variant


def read_json(objects: list[Object]) -> Results | None:
    """A record that was saved from its resource."""
    saved = next((one for one in objects if {"variants", "backend", "machine"} <= one.keys()), None)
    if saved is None:
        return None
    try:
        record = Record.model_validate(saved)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise WavesmithError(f"The saved result is damaged at {place}: {problem['msg']}. Save it again.") from error
    if record.format > FORMAT_VERSION:
        raise WavesmithError(f"{record.id} was stored by a newer Wavesmith. Upgrade Wavesmith.")
    return read(record)


def read(record: Record) -> Results:
    measurements = [_measurement(record, variant) for variant in record.variants]
    results = Results(f"{STORED}, {record.backend}", measurements, record.id, has_baseline=record.has_baseline)
    if software := next((one.device for one in record.variants if one.device_kind == "software"), None):
        results.warnings.append(f"{software} is a software device: its times say nothing about a GPU.")
    said = record.result.get("warnings")
    results.warnings += [one for one in map(str, said if isinstance(said, list) else ()) if "not compared" in one]
    return results


def _measurement(record: Record, variant: Variant) -> Measurement:
    one = Measurement(variant.name, record.unit, record.higher_is_better, metrics=dict(variant.metrics))
    one.device, one.device_kind = variant.device or record.machine, variant.device_kind
    one.settings = {"group": variant.group} if variant.group else {}
    one.risk = record.risk
    one.samples, one.count = variant.samples, len(variant.samples)
    if variant.samples:
        one.value, one.deviation = statistics.median(variant.samples), unpaired.median_deviation(variant.samples)
    if variant.status != "ok":
        cause = "failed" if variant.status == "failed" else "gave a different result"
        one.failure = f"{cause}: {variant.reason}" if variant.reason else cause
    return one
