"""The list of stored results."""

import sys

from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench import record

_MOST_RESULTS, _MOST_NAMES = 30, 3


def latest() -> dict[str, object]:
    identifiers = record.latest(sys.maxsize)
    return {"total": len(identifiers), "results": [_entry(one) for one in identifiers[:_MOST_RESULTS]]}


def _entry(identifier: str) -> dict[str, object]:
    entry: dict[str, object] = {"result_id": identifier, "uri": f"wavesmith://results/{identifier}"}
    try:
        stored = record.load(identifier)
    except WavesmithError as error:
        return entry | {"error": str(error)}
    names = [variant.name[:60] for variant in stored.variants[:_MOST_NAMES]]
    return entry | {"time": stored.time, "backend": stored.backend, "variants": len(stored.variants), "names": names}
