"""Which GPU a trace ran on, and its peaks. One that cannot be identified has none."""

import re
from dataclasses import dataclass

from wavesmith.knowledge import hardware
from wavesmith.knowledge.hardware import Product
from wavesmith.tools.hardware import lookup
from wavesmith.tools.trace.events import Device
from wavesmith.tools.trace.question import Question

_GENERIC = re.compile(r"(?:AMD)? ?(?:Radeon(?:\(TM\))? Graphics)?", re.IGNORECASE)
_MEMORY_TOLERANCE = 0.1


@dataclass(frozen=True)
class Roof:
    name: str | None
    arch: str | None
    compute_units: int | None
    bandwidth_gbs: float | None
    product: Product | None
    given_tflops: float | None

    def tflops(self, dtype: str | None, *, matrix: bool) -> float | None:
        if self.given_tflops or not self.product:
            return self.given_tflops
        if not matrix:
            return self.product.vector_tflops.get("fp64" if dtype == "fp64" else "fp32")
        return self.product.matrix_tflops.get(dtype or "") or self.product.vector_tflops.get(dtype or "")


def of(device: Device, question: Question) -> Roof:
    name, arch, products = device.name, device.arch, _candidates(device)
    if question.gpu:
        named, target = lookup.find_product(question.gpu), lookup.find_target(question.gpu)
        if not (named or target or question.peak_tflops or question.bandwidth_gbs):
            lookup.product(question.gpu)  # Raises, with the choices.
        arch = target.name if target else arch
        # A gfx name gives occupancy, and peaks only where the trace says which product it is.
        products = [named] if named else [one for one in products if target and one.arch == arch]
        name = question.gpu
    product = products[0] if len({(one.clock_mhz, one.bandwidth_gbs) for one in products}) == 1 else None
    return Roof(
        name=" or ".join(one.name for one in products) if product else name or arch,
        arch=product.arch if product else arch,
        compute_units=device.compute_units or (product.compute_units if product else None),
        bandwidth_gbs=question.bandwidth_gbs or (product.bandwidth_gbs if product else None),
        product=product,
        given_tflops=question.peak_tflops,
    )


def _candidates(device: Device) -> list[Product]:
    """The size must agree, because a partition has the whole product's name and a fraction of its peaks."""
    if _GENERIC.fullmatch(device.name):
        named = [one for one in hardware.products().values() if one.vendor == "AMD" and one.arch == device.arch]
        named = named if device.compute_units else []
    else:
        named = list(filter(None, (lookup.find_product(name) for name in device.name.split("/"))))
    fitting = [one for one in named if device.compute_units in (None, one.compute_units)]
    if not (memory := device.memory_bytes):
        return fitting
    return [
        one for one in fitting if one.integrated or abs(memory / 2**30 / (one.memory_gb or 1) - 1) < _MEMORY_TOLERANCE
    ]
