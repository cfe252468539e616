"""`analyze_trace` on a large trace made by repeating a real Kineto one.

Targets: 8x as fast as a peer's full report and 3x as fast as its timeline alone, in under 500 MB, growing linearly;
a second question, to a running server, 20x as fast as the first.
"""

import argparse
import asyncio
import gzip
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

_IDS = ("correlation", "External id", "Python id", "Python parent id", "Ev Idx", "Sequence number")
_ID_STEP = 1_000_000
_QUESTIONS: dict[str, dict[str, Any]] = {
    "another view": {"view": "kernels", "filter": "elementwise"},
    "a 50 ms window": {"start_ms": 100, "end_ms": 150},
}


def repeat(original: Path, target: Path, size: float) -> None:
    """Each copy follows the last in time, with ids of its own."""
    content = original.read_bytes()
    trace = json.loads(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
    events = trace.pop("traceEvents")
    timed = [event for event in events if event.get("cat") not in (None, "Trace")]
    once = [event for event in events if event.get("cat") in (None, "Trace")]
    span = max(event["ts"] + event.get("dur", 0) for event in timed) - min(event["ts"] for event in timed)
    with target.open("w") as file:
        file.write(json.dumps(trace | {"traceEvents": once})[:-2])
        while file.tell() < size:
            file.writelines(",\n" + json.dumps(event) for event in timed)
            for event in timed:
                event["ts"] = round(event["ts"] + span, 3)
                for holder, keys in ((event, ("id",)), (event.get("args", {}), _IDS)):
                    holder.update({key: holder[key] + _ID_STEP for key in keys if holder.get(key)})
        file.write("]}")


def measure(command: list[str], cache: Path) -> tuple[float, float]:
    """Seconds and peak megabytes, with an empty cache."""
    environment = os.environ | {"WAVESMITH_CACHE": tempfile.mkdtemp(dir=cache)}
    started = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment, cwd=cache
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{shlex.join(command)} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def median_of(runs: int, command: list[str], cache: Path) -> tuple[float, float]:
    seconds, megabytes = zip(*(measure(command, cache) for _ in range(runs)), strict=True)
    return statistics.median(seconds), max(megabytes)


async def ask_a_server(trace: Path) -> None:
    arguments = ["-m", "wavesmith", "serve", "--root", str(trace.parent)]
    environment = {"WAVESMITH_CACHE": tempfile.mkdtemp(dir=trace.parent)}
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment)) as client:
        await client.list_tools()
        times = {}
        for question, given in ({"first": {}} | _QUESTIONS).items():
            started = time.perf_counter()
            answer = await client.call_tool("analyze_trace", {"path": str(trace), **given})
            times[question] = time.perf_counter() - started
            assert answer.structured_content and answer.structured_content["kernels"], answer
    for question in _QUESTIONS:
        print(f"second question, {question}: {times[question]:.3f} s, {times['first'] / times[question]:.0f}x as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--peer", action="append", default=[], help="a command, with {} for the trace; repeatable")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        results = {}
        for scale in (0.5, 2, 1):
            repeat(given.trace, large := scratch / "large.json", given.megabytes * scale * 1e6)
            results[scale] = median_of(
                3, [sys.executable, "-m", "wavesmith", "analyze_trace", str(large), "--json"], scratch
            )
            print(
                f"{large.stat().st_size / 1e6:.0f} MB: {results[scale][0]:.2f} s in {results[scale][1]:.0f} MB",
                flush=True,
            )
        asyncio.run(ask_a_server(large))
        for peer in given.peer:
            seconds, megabytes = measure([word.replace("{}", str(large)) for word in shlex.split(peer)], scratch)
            print(f"{peer}: {seconds:.1f} s in {megabytes:.0f} MB; ours is {seconds / results[1][0]:.1f}x as fast")


if __name__ == "__main__":
    main()
