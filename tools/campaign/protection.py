"""Decide which files a candidate may not change."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from wavesmith.tools.campaign import kinds, recipes
from wavesmith.tools.campaign.records import Campaign

_HARNESS_NAME = re.compile(
    r"(?<![A-Za-z])(?i:(conf|py|unit)?test(s|ing|data)?|bench(mark)?(s|ing)?|check(s|er)?|verif(y|ier|ication)"
    r"|validat(e|ion)|expect(ed)?|golden|ref(erence)?|harness)(?![a-z])"
)
_INPUT_NAME = re.compile(r"(?i)(?<![a-z])(data(set)?s?|inputs?|fixtures?|samples?|corpus|workloads?)(?![a-z])")
_TEST_RUNNER = re.compile(r"\b(py\.?test|unittest|ctest|tox|(cargo|go|npm) test)\b")
_LARGEST_SETTINGS_FILE = 4096


@dataclass(frozen=True)
class Reads:
    """The files that each of the baseline's commands opened."""

    build: set[str]
    check: set[str]
    benchmark: set[str]


def covers(patterns: Sequence[str], file: str) -> bool:
    """A pattern names a file, a glob, or a folder with all that is in it."""
    names = [file, *map(str, PurePosixPath(file).parents[:-1])]
    variants = {form for pattern in patterns for form in (pattern, pattern.replace("**/", ""))}
    return any(name == form or fnmatchcase(name, form) for name in names for form in variants)


def guards(campaign: Campaign, file: str) -> bool:
    return covers(campaign.protected, file) and not covers(campaign.editable, file)


def defaults(campaign: Campaign, tree: Path, files: Sequence[str], reads: Reads | None) -> list[str]:
    """What is plainly harness, or its input. `python main.py` may well name the code under test."""
    known = {name for file in files for name in (file, *map(str, PurePosixPath(file).parents[:-1]))}
    built, checked, timed = (
        _words(recipes.expanded(tree, command or ""))
        for command in (campaign.build, campaign.check, campaign.benchmark)
    )
    used = set(files) & (reads.build | reads.check | reads.benchmark) if reads else set()
    under_test = reads.build | reads.benchmark if reads else set()
    # `./test_sum` is built from test_sum.c.
    stems = {file for file in files if kinds.is_c_like(file) and file.rpartition(".")[0] in checked | timed}
    harness = {name for name in (built | checked | timed | used | stems) & known if _HARNESS_NAME.search(name)}
    if _TEST_RUNNER.search(campaign.check or ""):
        harness |= {file for file in files if re.search(r"(?<![a-z])(conf|py)?tests?(?![a-z])", file)}
    # A check that compiles, or that leaves files for the benchmark, reads the code under test as well.
    seen_by_check = checked & known | (used & reads.check if reads and campaign.benchmark else set())
    harness |= {
        name
        for name in (seen_by_check - built - timed - under_test if campaign.tidy or under_test & used else ())
        if not (kinds.is_c_like(name) or name in kinds.MAKEFILES or any(covers([name], one) for one in under_test))
    }
    named = checked | timed
    for script in sorted(harness):
        words = _words(kinds.text_of(tree / script))
        named |= words | {str(PurePosixPath(script).parent / word) for word in words}
    harness |= {name for name in named & known if _HARNESS_NAME.search(name)}
    harness |= _inputs(campaign, tree, set(files) - harness, named, reads)
    harness -= {*campaign.outputs, *([campaign.kernel.source] if campaign.kernel else [])}
    return _outermost(
        name for name in harness if not (covers(campaign.editable, name) or kinds.is_compiled(tree / name))
    )


def _inputs(campaign: Campaign, tree: Path, files: set[str], named: set[str], reads: Reads | None) -> set[str]:
    """Less input is less work. A small file that only the code names is its settings, and stays free."""
    used = files & (named | (reads.benchmark | reads.check if reads else set()))
    data = {name for name in used if not kinds.is_code(tree, name)}
    # With no code left to edit, the data must be what is to be tuned.
    if not any(kinds.is_code(tree, name) for name in (used if reads and not campaign.build else files)):
        return set()
    return {
        name
        for name in data
        if name in named or _INPUT_NAME.search(name) or (tree / name).lstat().st_size > _LARGEST_SETTINGS_FILE
    }


def _outermost(names: Iterable[str]) -> list[str]:
    listed = set(names)
    return sorted(name for name in listed if listed.isdisjoint(map(str, PurePosixPath(name).parents)))


def _words(command: str) -> set[str]:
    return {str(PurePosixPath(word)) for word in re.findall(r"[^\s;&|<>()'\"=,@]+", command)}
