"""Play an agent: a real MCP client drives a real server over stdio."""

import asyncio
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from rich.text import Text

from wavesmith.server import terminal
from wavesmith.tools.base import settings
from wavesmith.tools.base.call import Progress
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.toolchain import managed

HERE = Path(__file__).parent
TARGETS = ["gfx942", "gfx1100"]


def run() -> None:
    settings.workspace().mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="demo-", dir=settings.workspace()))
    shutil.copytree(HERE / "project", folder / "cuda")
    if failure := asyncio.run(_connected(folder)):
        raise failure


async def _connected(folder: Path) -> WavesmithError | None:
    """An error is returned, because one raised inside the client would come out wrapped in groups."""
    arguments = ["-m", "wavesmith", "serve", "--root", str(folder)]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        try:
            tour = Tour(client, folder)
            await tour.port()
            await tour.emulate()
            await tour.optimise()
        except WavesmithError as error:
            return error
    return None


class Tour:
    def __init__(self, client: Client, folder: Path) -> None:
        self.client, self.folder, self.out = client, folder, terminal.console()

    async def port(self) -> None:
        machine = await self.step("See what this machine has", "detect_gpu")
        self.show(machine, "summary", "cpu", "warnings")

        port = await self.step("Port the CUDA project", "hipify", path="cuda", output_dir="hip")
        self.rows(port["findings"], "file", "line", "rule", "fixed", "message")

        built = await self.step("Compile it, with no GPU", "compile_hip", path="hip/main.cu", archs=TARGETS)
        self.expect(built["ok"], f"The port did not compile: {built['diagnostics']}")
        self.show(built, "evidence", "toolchain")
        registers = ("vgprs", "sgprs", "lds_bytes", "compiler_waves_per_simd", "waves_per_simd")
        self.rows(built["kernels"], "name", "arch", "wave_size", *registers)

    async def emulate(self) -> None:
        # What a tool that only renames would have left.
        ported = (self.folder / "hip/main.cu").read_text()
        (self.folder / "hip/by_name.cu").write_text(ported.replace("WarpReduce<int, 32>", "WarpReduce<int>"))
        for title, file, wrong in (
            ("Without that width, it compiles too. Run it on the CPU at both wave sizes", "by_name.cu", True),
            ("Run the real port likewise", "main.cu", False),
        ):
            files = {"path": f"hip/{file}", "more_paths": ["hip/tokenizer.cpp"]}
            run = await self.step(title, "emulate", **files, arch="gfx942", both_wave_sizes=True)
            widths = run["widths"]
            self.expect(widths["outputs_differ"] == wrong and not run["faults"], f"{file} ran unexpectedly: {run}")
            where = "{buffer} of {kernel}".format(**widths["first_difference"]) if wrong else "nowhere"
            outputs = {"wave64": run["stdout"], "wave32": widths["other_stdout"] or run["stdout"]}
            terminal.show(outputs | {"first_differ_in": where, "evidence": run["evidence"]}, self.out)
        (self.folder / "hip/by_name.cu").unlink()

    async def optimise(self) -> None:
        compiler = f"{shlex.quote(str(managed.ensure().clang))} -O2"
        campaign = await self.step(
            "Start a campaign on the host code",
            "start_campaign",
            path="hip",
            build=f"{compiler} tokenizer.cpp tokenizer_harness.cpp -o harness",
            check="./harness check",
            benchmark="./harness time",
            protected=["tokenizer_harness.cpp", "corpus.h"],
        )
        self.show(campaign, "baseline_seconds", "protected", "sandbox")

        hypothesis = "Look words up in a hash table instead of scanning the vocabulary"
        candidate = await self.step(
            hypothesis, "create_candidate", campaign_id=campaign["campaign_id"], hypothesis=hypothesis
        )
        shutil.copyfile(HERE / "tokenizer_with_hash_table.cpp", Path(candidate["worktree"]) / "tokenizer.cpp")
        self.show(candidate, "worktree")

        judged = await self.step("Have it judged", "evaluate_candidate", candidate_id=candidate["candidate_id"])
        self.show(judged, "verdict", "reasons", "measured_on")
        self.expect(judged["verdict"] == "keep", "The candidate was not kept. Run the demo again on a quieter machine.")

        finished = await self.step(
            "Confirm the gain, and get a patch", "finish_campaign", campaign_id=campaign["campaign_id"]
        )
        self.show(finished, "outcome", "patch_path", "report_path")
        self.out.print(f"\nThe project and its port are in {self.folder}", soft_wrap=True)

    async def step(self, title: str, tool: str, **arguments: object) -> dict[str, Any]:
        self.out.print(Text.assemble("\n", (title, "bold cyan"), (f"  ({tool})", "dim")))
        result = await self._call(tool, arguments)
        while result.get("status") == "running":
            result = await self._call("job", {"job_id": result["job_id"]})
        return dict(result["result"] if result.get("status") == "done" else result)

    async def _call(self, tool: str, arguments: dict[str, object]) -> dict[str, Any]:
        with terminal.progress_bar() as update:

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                update(Progress(message or tool))

            answer = await self.client.call_tool(tool, arguments, progress_callback=on_progress)
        self.expect(not answer.is_error, "".join(getattr(block, "text", "") for block in answer.content))
        return dict(answer.structured_content)

    def show(self, result: Mapping[str, Any], *fields: str) -> None:
        terminal.show({field: result[field] for field in fields}, self.out)

    def rows(self, rows: Sequence[Mapping[str, Any]], *fields: str) -> None:
        terminal.show_rows([{field: row[field] for field in fields} for row in rows], self.out)

    def expect(self, holds: bool, otherwise: str) -> None:
        if not holds:
            raise WavesmithError(otherwise)
