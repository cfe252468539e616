"""Talk to a program that stays running: a line to it, a marked line back."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from wavesmith.tools.base import call, process
from wavesmith.tools.base.errors import WavesmithError

_MARK = b"@wavesmith "
_LONGEST_LINE = 1 << 20


class Ended(WavesmithError):
    """The program stopped, or stayed silent for too long. The message ends a sentence such as "The kernel ..."."""


class Conversation:
    def __init__(self, argv: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> None:
        self._process = process.start(argv, cwd, env, subprocess.PIPE)
        assert self._process.stderr
        self._errors = process.Capture(self._process.stderr, process.OUTPUT_CAP)
        self._printed: deque[bytes] = deque(maxlen=20)
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, line: str | None, timeout: float) -> str:
        """With no line, only waits for a reply. In between, the program is suspended, and so can disturb nothing."""
        assert self._process.stdin
        self._signal("SIGCONT")
        with contextlib.suppress(OSError):  # If it has ended, its output says why.
            self._process.stdin.write(f"{line}\n".encode() if line else b"")
        started = time.monotonic()
        while (waited := time.monotonic() - started) < timeout:
            call.check_cancelled()
            with contextlib.suppress(queue.Empty):
                if (reply := self._replies.get(timeout=0.05)) is None:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        self._process.wait(5)
                    break
                self._signal("SIGSTOP")
                return reply.decode(errors="replace")
        self.close()
        printed = b"".join(self._printed).decode(errors="replace")
        finished = process.Finished(self._process.returncode, printed, self._errors.text(), waited, waited >= timeout)
        raise Ended(finished.describe_failure())

    def close(self) -> None:
        assert self._process.stdin
        if not self._process.stdin.closed:
            process.kill_tree(self._process, still_running=self._process.poll() is None)
            self._process.wait()
            self._process.stdin.close()
            self._replies.put(None)

    def _signal(self, name: str) -> None:
        if sys.platform != "win32" and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.Signals[name])

    def _listen(self) -> None:
        assert self._process.stdout
        with open(self._process.stdout.fileno(), "rb", closefd=False) as lines, self._process.stdout:
            while line := lines.readline(_LONGEST_LINE):
                printed, marked, reply = line.partition(_MARK)
                self._printed.append(printed[:500])
                if marked:
                    self._replies.put(reply)
        self._replies.put(None)
