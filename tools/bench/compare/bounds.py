"""Give measurements the memory bandwidth that bounds them, and decode tests the bytes that a token reads."""

import re

from wavesmith.tools.bench.compare.model import LLAMA, Measurement, Results
from wavesmith.tools.hardware import lookup

_EXPERTS = re.compile(
    r"moe|\bA\d[\d.]*B\b|\dx\d[\d.]*B|\dBx\d+E|mixtral|gpt-oss|deepseek(?:2|3|-?v[2-9])|llama-?4|grok|dbrx|arctic|jamba"
    r"|minimax|kimi|qwen3next|dots1|step3|mimo2",
    re.IGNORECASE,
)
_ACTIVE_BILLIONS = re.compile(r"\bA(\d{1,4}(?:\.\d+)?)B\b", re.IGNORECASE)
_ALL_LAYERS = 99


def attach(
    results: Results, gpu: str | None, bandwidth_gbs: float | None, active_parameters: float | None
) -> list[str]:
    """Returns what it assumed, and why a bound is missing."""
    notes: list[str | None] = []
    has_gpu = any(one.device_kind == "gpu" for one in results.measurements)
    for one in results.measurements:
        if results.family != LLAMA:
            if (gpu or bandwidth_gbs) and one.metrics and one.device_kind in (None, "gpu"):
                notes.append(_peak(one, gpu, bandwidth_gbs))
        elif one.metrics["n_gen"] and not one.metrics["n_prompt"] and "model_bytes" in one.metrics:
            notes.append(_bytes_per_token(one, active_parameters))
            if "bytes_per_token" in one.metrics:
                notes.append(_elsewhere(one, bandwidth_gbs, has_gpu) or _peak(one, gpu, bandwidth_gbs))
    return list(dict.fromkeys(filter(None, notes)))


def _bytes_per_token(one: Measurement, active: float | None) -> str | None:
    model = one.settings.get("model", "The model")[:80]
    names = f"{model} {one.settings.get('file', '')}".replace("_", " ")
    if not (active or _EXPERTS.search(names)):
        one.metrics["bytes_per_token"] = one.metrics["model_bytes"]
        return "The decode bound is an estimate: each token reads every weight once, and the KV cache is free."
    named = _ACTIVE_BILLIONS.search(names)
    active = active or (float(named[1]) * 1e9 if named else None)
    if not (active and (total := one.metrics.get("parameters"))):
        return (
            f"{model} is a mixture of experts, of which a token reads only some. For a bound, give active_parameters."
        )
    one.metrics["bytes_per_token"] = one.metrics["model_bytes"] * min(active / total, 1)
    return f"The decode bound of {model} is an estimate from {active / 1e9:g}B active parameters of average size."


def _elsewhere(one: Measurement, bandwidth_gbs: float | None, has_gpu: bool) -> str | None:
    """Why one GPU's bandwidth is not this test's bound."""
    if one.device_kind in ("cpu", "software") and (has_gpu or not bandwidth_gbs):
        return "Decoding on the CPU has no bound: its bandwidth is not known. Give it alone, with bandwidth_gbs."
    layers = one.settings.get("ngl", "")
    experts_on_cpu = one.settings.get("n_cpu_moe", "0") != "0" or "CPU" in one.settings.get("ot", "")
    if bandwidth_gbs:
        return None
    if experts_on_cpu or (re.fullmatch(r"\d{1,9}", layers) and int(layers) < _ALL_LAYERS):
        return "Some layers may be on the CPU, so there is no bound. If all are on the GPU, give bandwidth_gbs."
    if ", " in one.device and one.settings.get("sm", "layer") not in ("layer", "none"):
        return "The GPUs share each layer, so one GPU's bandwidth is no bound. Give their sum as bandwidth_gbs."
    return None


def _peak(one: Measurement, gpu: str | None, bandwidth_gbs: float | None) -> str:
    if bandwidth_gbs:
        one.metrics["peak_bandwidth_gbs"] = bandwidth_gbs
        return f"Bandwidth shares are of the given {bandwidth_gbs:g} GB/s."
    # Layers split over equal GPUs run one after another, so one GPU's bandwidth still holds.
    names = {gpu} if gpu else {re.sub(r" \((?!TM|R\)).*", "", name).strip() for name in one.device.split(", ")} - {""}
    if len(names) != 1:
        return f"The file names {'several GPUs' if names else 'no GPU'}. For the bandwidth bound, give gpu."
    name = names.pop()
    product = lookup.find_product(name)
    if not (product and product.bandwidth_gbs):
        return f"The bandwidth of {name[:80]} is not known, so there is no bound. Give bandwidth_gbs."
    one.metrics["peak_bandwidth_gbs"] = product.bandwidth_gbs
    return f"Bandwidth shares are of the {product.name}'s listed {product.bandwidth_gbs:g} GB/s."
