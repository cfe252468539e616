"""A scripted agent takes a naive RMSNorm from a profile to a confirmed gain, through a real MCP client.

`campaign.py cuda` needs an NVIDIA GPU and nvcc; `campaign.py cpu` needs a C++ compiler. Both need PyTorch.
"""

import argparse
import asyncio
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

HERE = Path(__file__).parent
WIDTH = 1024


@dataclass(frozen=True)
class Twin:
    device: str
    file: str
    rows: int
    kernel: dict[str, Any]
    space: list[str]
    launch_by_rows: dict[str, Any] = field(default_factory=dict)


TWINS = {
    "cuda": Twin(
        "cuda",
        "rmsnorm.cu",
        8192,
        {"source": "rmsnorm.cu", "kernel": "rmsnorm", "grid": [32], "block": [256]},
        ["define:BLOCK=32,64,128,256,512,2048", "block={BLOCK}"],
        {"grid": [8192], "block": [1024]},
    ),
    "cpu": Twin(
        "cpu",
        "rmsnorm.cpp",
        256,
        {"source": "ops.py", "kernel": "rmsnorm_into", "device": "cpu"},
        ["define:BLOCK=4,16"],
    ),
}


class Agent:
    def __init__(self, client: Client, twin: Twin, project: Path) -> None:
        self.client, self.twin, self.project = client, twin, project

    async def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        answer = await self.client.call_tool(tool, arguments)
        while not answer.is_error and (result := answer.structured_content or {}).get("status") == "running":
            answer = await self.client.call_tool("job", {"job_id": result["job_id"]})
        if answer.is_error:
            raise RuntimeError(f"{tool} failed: {answer.content}")
        return dict(result.get("result") or result)

    async def attempt(self, campaign: str, hypothesis: str, text: str, launch: dict[str, Any], **more: Any) -> str:
        created = await self.call("create_candidate", campaign_id=campaign, hypothesis=hypothesis, **more)
        Path(created["worktree"], self.twin.file).write_text(text)
        judged = await self.call("evaluate_candidate", candidate_id=created["candidate_id"], **launch)
        print(f"\n{hypothesis}: {judged['verdict']}", *judged["reasons"], sep="\n  ", flush=True)
        return str(created["candidate_id"])

    async def run(self) -> dict[str, Any]:
        twin, python, count = self.twin, shlex.quote(sys.executable), self.twin.rows * WIDTH
        benchmark, trace = f"{python} benchmark.py {twin.device} {twin.rows}", str(self.project.with_name("profile"))
        subprocess.run(
            f"make -s {twin.device} && {benchmark} {shlex.quote(trace)}", shell=True, check=True, cwd=self.project
        )
        hottest = (await self.call("analyze_trace", path=trace))["opportunities"][0]
        print(f"The profile's first opportunity: {hottest['name']}. {hottest['evidence']}", flush=True)

        buffers = [f"buffer:float:read:{count}", f"buffer:float:read:{WIDTH}", f"buffer:float:write:{count}"]
        started = await self.call(
            "start_campaign",
            path=str(self.project),
            build=f"make {twin.device}",
            check=f"{python} check.py {twin.device}",
            benchmark=benchmark,
            metric="step",
            trace=trace,
            kernel_args=[*buffers, f"scalar:int32:{twin.rows}", f"scalar:int32:{WIDTH}"],
            flops=4 * count,
            budget_seconds=20,
            **twin.kernel,
        )
        campaign, aim = started["campaign_id"], {"opportunity": started["opportunities"][0]["opportunity"]}
        print(f"The kernel takes {started['baseline_seconds'] * 1e6:.0f} us.", *started["warnings"], flush=True)

        naive = (self.project / twin.file).read_text()
        by_rows = (HERE / "ideas/by_rows").with_suffix(Path(twin.file).suffix).read_text()
        sampled = naive.replace("i < width; i++)", "i < width; i += 2)", 1).replace("/ width", "* 2 / width")
        await self.attempt(
            campaign, "Estimate the mean square from half of each row", sampled, {}, predicted_speedup=1.3
        )
        best = await self.attempt(
            campaign, "Read each row in order", by_rows, twin.launch_by_rows, predicted_speedup=5, **aim
        )
        tuned = await self.call("autotune", candidate_id=best, space=twin.space)
        trials = (
            f"{one['settings']}: {one['speedup'] or one['status']} {one['reason'] or ''}" for one in tuned["trials"]
        )
        print(f"\n{tuned['outcome']}", *trials, sep="\n  ", flush=True)

        finished = await self.call("finish_campaign", campaign_id=campaign)
        print(f"\n{finished['outcome']}", *finished["warnings"], f"The report is {finished['html_path']}", sep="\n")
        return finished


async def run(twin: Twin, folder: Path) -> dict[str, Any]:
    project = shutil.copytree(HERE / "project", folder / "project")
    arguments = ["-m", "wavesmith", "serve", "--root", str(folder)]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        return await Agent(client, twin, project).run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=TWINS)
    asyncio.run(run(TWINS[parser.parse_args().device], Path(tempfile.mkdtemp(prefix="rmsnorm-")).resolve()))
