"""Compile a port, and run its programs in the emulator at both wave sizes."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wavesmith.tools.base import call
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.base.results import Result
from wavesmith.tools.port.document import Finding
from wavesmith.tools.port.porter import Port
from wavesmith.tools.port.source import Source

_MOST_ERRORS = 3
_RUN_SECONDS = 60
_UNDEFINED = re.compile(r"undefined \w+ symbol")
_MAIN = re.compile(r"\bint\s+main\s*\(")


class Proof(Result):
    file: str
    compiles: bool
    emulation: str | None = None


class Prover:
    def __init__(self, port: Port, folder: Path, flags: Sequence[str]) -> None:
        self._port, self._folder, self._flags = port, folder, flags
        self._sources = {one.name: one for one in port.documents if isinstance(one, Source)}
        builds = (one.result() for one in port.documents if not isinstance(one, Source))
        self._is_separable = any(b"-fgpu-rdc" in build or b"SEPARABLE_COMPILATION" in build for build in builds)
        self.findings: list[Finding] = []

    def prove(self, archs: Sequence[str], *, run: bool) -> list[Proof]:
        """Failures first."""
        units, proofs = self._units(), []
        for done, source in enumerate(units):
            call.report(f"Proving {source.name}", done, len(units))
            proofs.append(proof := Proof(file=source.name, compiles=self.compile(source.name, archs)))
            if run and proof.compiles and _MAIN.search(source.code):
                proof.emulation = self._emulate(source.name)
        return sorted(proofs, key=lambda proof: proof.compiles)

    def compile(self, name: str, archs: Sequence[str]) -> bool:
        from wavesmith.tools.compile.tool import compile_hip  # Most ports ask for no proof, and start sooner.

        built = compile_hip(str(self._folder / name), archs, self._flags_for(name))
        errors = [one for one in built.diagnostics if one.severity == "error"]
        if self._is_separable:
            # Its device code is linked with the other files' later, by the project's build.
            errors = [one for one in errors if not _UNDEFINED.match(one.message)]
        for error in errors[:_MOST_ERRORS]:
            message = f"{name} does not compile for {', '.join(error.passes)}: {error.message}"
            self._report(
                error.file or name,
                error.line,
                "compile_error",
                message,
                error.remedy or "Edit this line, and call compile_hip.",
            )
        return not errors

    def _emulate(self, name: str) -> str:
        from wavesmith.tools.emulate.tool import emulate

        try:
            run = emulate(
                str(self._folder / name),
                flags=self._flags_for(name),
                both_wave_sizes=True,
                timeout_seconds=_RUN_SECONDS,
            )
        except WavesmithError as error:
            return f"Not run by itself; call emulate with all its files. {str(error)[:200]}"
        for fault in run.faults:
            self._report(
                fault.file or name,
                fault.line,
                fault.kind,
                f"On {fault.arch}: {fault.message}",
                "Call emulate for the thread.",
            )
        assert run.widths
        verdict = "the same at both wave sizes"
        if run.widths.outputs_differ:
            verdict = "different at the two wave sizes"
            where = f"first after {found.kernel}" if (found := run.widths.first_difference) else "but in no buffer"
            message = f"The output differs between wave sizes, {where}: {run.widths.first_differing_line}."
            self._report(
                name,
                1,
                "wave_size",
                message,
                "Unless it prints times or the device's name, look for code that uses the wave's width.",
            )
        return f"Exit code {run.exit_code}, {run.fault_count} fault(s), output {verdict}."

    def _units(self) -> list[Source]:
        listed = {unit.file for unit in self._port.units if unit.is_cuda}
        included = {found for source in self._sources.values() for found, _ in self._resolved(source)}
        candidates = (
            one for one in self._sources.values() if one.name.endswith((".cu", ".hip")) and one.name not in included
        )
        return [self._sources[name] for name in sorted(listed & self._sources.keys())] or list(candidates)

    def _flags_for(self, name: str) -> list[str]:
        """From the compilation database; failing that, the folders in which its includes are found."""
        unit = next((unit for unit in self._port.units if unit.file == name), None)
        folders, reached = dict.fromkeys(unit.include_folders if unit else []), [name]
        for file in reached if not unit else ():
            for found, folder in self._resolved(self._sources[file]):
                folders |= {folder: None} if folder is not None else {}
                reached += [found] if found not in reached else []
        existing = [f"-I{self._folder / folder}" for folder in folders if (self._folder / folder).is_dir()]
        return [*existing, *(unit.options if unit else []), *self._flags]

    def _resolved(self, source: Source) -> Iterator[tuple[str, str | None]]:
        """Each file of the project that it includes, with the include folder that this takes, if any."""
        for include in source.includes:
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(source.name), include.name))
            if include.quoted and beside in self._sources:
                yield beside, None
            elif found := [name for name in self._sources if f"/{name}".endswith(f"/{include.name}")]:
                nearest = max(found, key=lambda name: len(posixpath.commonpath([name, source.name])))
                yield nearest, nearest.removesuffix(include.name)

    def _report(self, file: str, line: int | None, rule: str, message: str, remedy: str) -> None:
        name = file.removeprefix(f"{self._folder}/")
        self.findings.append(Finding(file=name, line=line or 1, rule=rule, fixed=False, message=message, remedy=remedy))
