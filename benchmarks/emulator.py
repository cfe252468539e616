"""The emulator against plain C++ loops.

Targets, on one core with checks off: saxpy within 5x of its loop, and hipCUB's block reduction within 150x of its
scalar loop. Checks cost at most 10x, blocks spread over all cores, and a repeat run does not recompile.
"""

import tempfile
from pathlib import Path

from wavesmith.tools.base import executor
from wavesmith.tools.compile import flags
from wavesmith.tools.emulate import engine, running
from wavesmith.tools.emulate.program import Builder, Options, Program
from wavesmith.tools.hardware import lookup

SOURCE = Path(__file__).resolve().with_suffix(".hip")


def build(arch: str, *, checks: bool) -> Program:
    return Builder(engine.ensure(), Options(lookup.target(arch), flags.check([]), checks)).program([SOURCE])


def seconds(program: Program, workers: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        run = running.run(program, running.Conditions(Path(folder), 600, workers=workers))
    assert run.finished.ok and not run.of_type("fault"), run
    return {name: float(value) for name, value in map(str.split, run.finished.stdout.splitlines())}


def main() -> None:
    cores = executor.core_count()
    for arch in ("gfx942", "gfx1100"):
        plain, checked = build(arch, checks=False), build(arch, checks=True)
        one, spread, with_checks = seconds(plain, 1), seconds(plain, cores), seconds(checked, 1)
        for name in ("saxpy", "block_sums"):
            print(
                f"{arch} {name}: {one[name] / one[f'{name}_loop']:.1f}x its loop "
                f"({2**22 / one[name] / 1e6:.0f} M threads/s); "
                f"checks cost {with_checks[name] / one[name]:.1f}x; "
                f"{one[name] / spread[name]:.2f}x faster on {cores} cores"
            )
        print(f"{arch} repeat build is cached: {build(arch, checks=False).cached}")


if __name__ == "__main__":
    main()
