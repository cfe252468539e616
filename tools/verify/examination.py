"""Try a candidate against its reference, in the emulator, on a device, or both."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wavesmith.knowledge.hardware import Target
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Evidence
from wavesmith.tools.bench import backends
from wavesmith.tools.bench.backends import gpus
from wavesmith.tools.bench.workload import Workload
from wavesmith.tools.compile.flags import Flags
from wavesmith.tools.launch.description import Launch
from wavesmith.tools.port.cached import as_hip
from wavesmith.tools.toolchain import managed
from wavesmith.tools.verify.judge import Judge
from wavesmith.tools.verify.on_gpu import GpuKernel
from wavesmith.tools.verify.results import Verification
from wavesmith.tools.verify.runners import EmulatedKernel, PythonFunction, Runner
from wavesmith.tools.verify.trials import Planner, Trial

_MOST_THREADS_EMULATED = 1 << 20
"""Where a GPU has checked the result already."""


@dataclass(kw_only=True)
class Examination:
    reference: Path | PythonFunction
    candidate: Path
    launch: Launch
    candidate_launch: Launch
    flags: Flags
    device: str | None = None
    seeds: int = 3
    edge_sizes: bool = True
    tolerances: tuple[float | None, float | None] = (None, None)
    """Relative and absolute."""
    timeout: float = 60
    _judge: Judge = field(default_factory=Judge)
    _trials: list[Trial] = field(default_factory=list)
    _places: list[str] = field(default_factory=list)
    _evidence: Evidence = "emulated"

    def workload(self, role: Literal["reference", "candidate"]) -> Workload:
        is_reference = role == "reference" and isinstance(self.reference, Path)
        source, launch = (
            (Path(str(self.reference)), self.launch) if is_reference else (self.candidate, self.candidate_launch)
        )
        gpu = gpus.choose(self.device, "AMD", "NVIDIA")
        # A header has no type of its own.
        untyped = backends.BY_SUFFIX.get(source.suffix.lower(), "cpp") == "cpp"
        return Workload(
            name=f"the {role}",
            backend=("cuda" if gpu and gpu.vendor == "NVIDIA" else "hip") if untyped else None,
            source=source,
            cwd=source.parent,
            flags=self.flags.words,
            device=self.device,
            kernel=launch.kernel,
            grid=launch.grid,
            block=launch.block,
            shared_bytes=launch.shared_bytes,
            kernel_args=[argument.text for argument in launch.arguments],
            timeout=self.timeout,
        )

    def on_device(self) -> None:
        with ExitStack() as resources:
            given = self.reference
            self._plan(GpuKernel(self.workload("reference"), resources) if isinstance(given, Path) else given)
            candidate = GpuKernel(self.workload("candidate"), resources)
            self._judge.examine(candidate, candidate.device, self._trials, again="repeated")
        self._places.append(candidate.description)
        self._evidence = "measured"

    def in_emulator(self, targets: Sequence[Target]) -> None:
        given = self.reference
        # A Python function, or a port that keeps 32-lane warps, means the same on every target.
        same_everywhere = not isinstance(given, Path) or as_hip(given) != given
        for target in targets:
            # A GPU's results are not reused: it may round its maths otherwise than the emulator does.
            if target is targets[0] or not same_everywhere:
                self._plan(
                    self._emulated("reference", given, self.launch, target) if isinstance(given, Path) else given
                )
            candidate = self._emulated("candidate", self.candidate, self.candidate_launch, target)
            self._judge.examine(candidate, target.name, self._trials)
        self._places.append(
            "the CPU, emulating " + " and ".join(f"{one.name} (wave{one.wave_size})" for one in targets)
        )

    def on_both(self, targets: Sequence[Target]) -> None:
        """The emulator finds races and wave-size faults that a GPU hides. Either may lack what the kernel uses."""
        threads = max(math.prod((*one.grid, *one.block)) for one in (self.launch, self.candidate_launch))
        try:
            self.on_device()
        except WavesmithError as refusal:
            try:
                self.in_emulator(targets)
            except WavesmithError as other:
                raise WavesmithError(f"On the GPU: {refusal}\nIn the emulator: {other}") from other
            self._places.append(f"not on the GPU: {str(refusal)[:300]}")
            return
        try:
            if threads <= _MOST_THREADS_EMULATED and managed.installed():
                self.in_emulator(targets)
        except WavesmithError as refusal:
            self._judge.faults = [fault for fault in self._judge.faults if fault.kind != "unsupported"]
            self._places.append(f"not in the emulator: {str(refusal)[:300]}")

    def result(self) -> Verification:
        judge = self._judge
        return Verification(
            evidence=self._evidence,
            outcome="mismatch" if judge.reasons else "match",
            reasons=judge.reasons,
            ran_on="; and ".join(self._places),
            trials=[trial.name for trial in self._trials],
            runs=judge.runs,
            deterministic=judge.deterministic,
            outputs=list(judge.outputs.values()),
            faults=judge.faults[:6],
        )

    def _emulated(self, role: str, file: Path, launch: Launch, target: Target) -> EmulatedKernel:
        return EmulatedKernel(role, file, launch, target, self.flags, self.timeout)

    def _plan(self, reference: Runner) -> None:
        self._trials = Planner(self.launch, reference, *self.tolerances).trials(self.seeds, edge_sizes=self.edge_sizes)
