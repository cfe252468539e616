"""Time from launch to the answer to `tools/list`, against an empty server on the same SDK. Target: within 1.3x."""

import json
import statistics
import subprocess
import sys
import time

from wavesmith.tools.bench import sampling

EMPTY = "from mcp.server.mcpserver import MCPServer; MCPServer('empty').run()"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def seconds_to_list_tools(*arguments: str) -> float:
    started = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], text=True, **pipes) as server:

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=HELLO)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        assert "tools" in json.loads(server.stdout.readline())["result"]
        return time.perf_counter() - started


def main() -> None:
    found = sampling.compare(
        lambda: seconds_to_list_tools("-m", "wavesmith", "serve"), lambda: seconds_to_list_tools("-c", EMPTY), 30
    )
    ours, empty = statistics.median(found.baseline), statistics.median(found.candidate)
    print(f"Wavesmith {ours:.3f} s, empty server {empty:.3f} s: {found.judgement.speedup:.2f}x (target: at most 1.3x)")


if __name__ == "__main__":
    main()
