"""How often a campaign keeps noise, and how often it keeps a true 10% gain.

A 50 ms program and the default budget. Targets: of 20 campaigns of 20 candidates that change the binary but not its
speed, at most one keeps anything; and the gain is kept at least 19 times in 20.
"""

import argparse
import os
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from false_wins import steps_for

from wavesmith.tools.campaign.candidates import create_candidate, evaluate_candidate
from wavesmith.tools.campaign.start import start_campaign

# The salt and the padding change the binary, and move its loop.
PROGRAM = """
#include <stdio.h>
int main(void) {{
    unsigned long state = {salt};
    __asm__ volatile(".fill {padding}, 1, 0x90");
    for (long step = {steps}; step; step--) state = (state ^ state >> 29) * 6364136223846793005ul + 1;
    puts(state ? "done" : "stuck");
}}
"""


def program(steps: int) -> str:
    return PROGRAM.format(salt=random.randrange(1, 2**31), padding=random.randrange(64), steps=steps)


def campaign(steps: int, candidates: int) -> tuple[list[str], str]:
    """The verdicts on the idle candidates; then on a true gain, which comes last and so has the least risk left."""
    random.seed()
    with tempfile.TemporaryDirectory() as name:
        os.environ["WAVESMITH_HOME"] = f"{name}/home"
        (project := Path(name, "project")).mkdir()
        (project / "work.c").write_text(program(steps))
        started = start_campaign(str(project), "./work | grep -q done", "./work", "cc -O2 work.c -o work")
        verdicts = []
        for work in [*[steps] * candidates, round(steps / 1.1)]:
            created = create_candidate(started.campaign_id, "Another salt")
            Path(created.worktree, "work.c").write_text(program(work))
            judged = evaluate_candidate(created.candidate_id)
            verdicts.append(judged.verdict + " when retimed" * ("not confirmed" in judged.reasons[0]))
    return verdicts[:-1], verdicts[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=20)
    parser.add_argument("--candidates", type=int, default=20)
    parser.add_argument("--at-once", type=int, default=2, help="campaigns, which are each other's noise")
    given, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        steps = steps_for(Path(name), 0.05)
    results = []
    with ProcessPoolExecutor(given.at_once) as pool:
        for idle, gain in pool.map(campaign, [steps] * given.campaigns, [given.candidates] * given.campaigns):
            results.append((idle, gain))
            print(f"{dict(Counter(idle))}; the gain: {gain}", flush=True)
    print(f"Campaigns that kept noise: {sum('keep' in idle for idle, _ in results)} of {len(results)}")
    print(f"Verdicts on noise: {dict(Counter(verdict for idle, _ in results for verdict in idle))}")
    print(f"Verdicts on the gain: {dict(Counter(gain for _, gain in results))}, in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
