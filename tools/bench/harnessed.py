"""Give orders to a running harness. `harness/worker.py` describes them."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wavesmith.tools.base import sandbox
from wavesmith.tools.base.conversation import Conversation, Ended
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.bench import building
from wavesmith.tools.bench.backends.plan import Plan
from wavesmith.tools.bench.workload import Workload
from wavesmith.tools.launch.inputs import Array


class Harness:
    def __init__(self, workload: Workload, plan: Plan, folder: Path, inputs: Path) -> None:
        """It can read `inputs`, and write only to `folder`."""
        self._workload, self._folder = workload, folder
        readable = [*building.readable(workload), inputs]
        argv = sandbox.wrap(
            plan.run, cwd=workload.cwd, writable=[folder], env=plan.env, readable=readable, hidden=workload.hidden
        )
        self._conversation = Conversation(argv, workload.cwd, plan.env)
        try:
            self.greeting = self.order(None)
        except BaseException:
            self.close()
            raise

    def order(self, line: str | None) -> dict[str, Any]:
        try:
            return dict(json.loads(self._conversation.ask(line, self._workload.timeout)))
        except Ended as ending:
            crashed = " Check that the kernel stays inside its buffers." * bool(
                re.search("SIG(SEGV|BUS|ABRT)", str(ending))
            )
            raise WavesmithError(f"The harness for {self._workload.name} {ending}{crashed}") from None
        except (ValueError, TypeError) as error:
            raise WavesmithError(f"The harness for {self._workload.name} gave no proper answer: {error}.") from None

    def save(self, name: str) -> Path:
        (folder := self._folder / name).mkdir(exist_ok=True)
        self.order(f"save:{folder}")
        return folder

    def close(self) -> None:
        self._conversation.close()


def write_arrays(arrays: Sequence[Array], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for index, values in enumerate(arrays):
        values.tofile(folder / str(index))
    return folder
