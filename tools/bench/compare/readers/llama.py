"""What llama-bench's formats share: names of tests and settings, and the device."""

import re

from wavesmith.tools.bench.compare.model import Measurement

DEFAULT_REPETITIONS = 5
_CPU_BACKENDS = {"cpu", "blas", "openblas", "blis", "rpc", "zendnn", "amx"}
_SOFTWARE = re.compile(r"llvmpipe|lavapipe|swiftshader", re.IGNORECASE)
_FLAGS = {"true": "1", "false": "0", "on": "1", "off": "0"}


def measurement(prompt: int, generated: int, depth: int, settings: dict[str, str], gpus: str) -> Measurement:
    parts = [f"pp{prompt}"] * bool(prompt) + [f"tg{generated}"] * bool(generated)
    one = Measurement("+".join(parts) + f" @ d{depth}" * bool(depth), "tokens/s", True)
    one.settings = {key: _FLAGS.get(value.lower(), value) for key, value in settings.items() if value}
    one.metrics = {"n_prompt": prompt, "n_gen": generated, "n_depth": depth}
    backends = set(re.findall(r"\w+", settings.get("backend", "").lower()))
    if settings.get("ngl") == "0" or settings.get("dev") == "none" or (backends and backends <= _CPU_BACKENDS):
        one.device_kind = "cpu"
    elif backends or gpus:
        one.device, one.device_kind = gpus, "software" if _SOFTWARE.search(gpus) else "gpu"
    return one


def assume_repetitions(measurements: list[Measurement], known: int | None) -> list[str]:
    """Only JSON lists the samples. A table without any deviation may come from `-r 1`."""
    uncounted = [one for one in measurements if not one.samples]
    repeated = {one.table for one in uncounted if one.deviation}
    for one in uncounted:
        one.count = known or (DEFAULT_REPETITIONS if one.table in repeated else 1)
    if known or not repeated:
        return []
    return [f"The number of repetitions is not recorded: the default, {DEFAULT_REPETITIONS}, is assumed."]
