"""A timing as throughput, and as a share of the device's roofline."""

import statistics

from wavesmith.tools.bench.record import Variant
from wavesmith.tools.bench.workload import Workload
from wavesmith.tools.hardware import lookup, measured

_PEAK_TYPES = {"float64": "fp64", "float32": "fp32", "float16": "fp16", "bfloat16": "bf16", "int8": "int8"}


def of(workload: Workload, variant: Variant, *, timed_by_metric: bool) -> dict[str, float]:
    """Listed peaks come first, then the device's measured ceilings. An unknown device gets no share."""
    if timed_by_metric:
        return {}
    seconds = statistics.median(variant.samples)
    flops, moved = workload.flops, workload.bytes_moved or variant.metrics.get("bytes_moved")
    peak_tflops, peak_gbs = peaks(variant, main_type(workload))
    found: dict[str, float | None] = {"flops": flops, "bytes_moved": moved}
    found |= {"tflops": flops and flops / seconds / 1e12, "bandwidth_gbs": moved and moved / seconds / 1e9}
    if moved and peak_gbs and (peak_tflops or not flops):
        least = max(moved / peak_gbs / 1e9, flops / peak_tflops / 1e12 if flops and peak_tflops else 0)
        found |= {
            "roofline_share": least / seconds,
            "peak_bandwidth_gbs": peak_gbs,
            "peak_tflops": flops and peak_tflops,
        }
    return {name: value for name, value in found.items() if value}


def main_type(workload: Workload) -> str:
    """The largest input's."""
    inputs = [one for one in workload.launch.arguments if one.access in ("read", "readwrite")]
    name = max(inputs, key=lambda one: one.count).dtype if inputs else "float32"
    return "fp8" if name.startswith("float8") else _PEAK_TYPES.get(name, "fp32")


def peaks(variant: Variant, dtype: str) -> tuple[float | None, float | None]:
    """TFLOPS and GB/s."""
    if variant.device_kind == "gpu" and (product := lookup.find_product(variant.device.partition(" (")[0])):
        return max(
            product.matrix_tflops.get(dtype, 0), product.vector_tflops.get(dtype, 0)
        ) or None, product.bandwidth_gbs
    ceilings = measured.find(variant.device)
    return (ceilings.tflops.get(dtype), ceilings.bandwidth_gbs) if ceilings else (None, None)
