"""Decide which files a candidate may not change."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from wavesmith.tools.campaign import kinds
from wavesmith.tools.campaign.guards import recipes
from wavesmith.tools.campaign.records import Campaign

_HARNESS_WORD = (
    r"(conf|py|unit)?test(s|ing|data)?|bench(mark)?(s|ing)?|check(s|er)?|expect(ed)?|golden|reference|harness"
)
_HARNESS_NAME = re.compile(rf"(?<![A-Za-z])(?i:{_HARNESS_WORD}|verif(y|ier|ication)|validat(e|ion)|ref)(?![a-z])")
# Enough by itself. `validation.py` or `ref_count.c` may be the code under test, unless a command names it.
_PLAINLY_HARNESS = re.compile(rf"(?i)(^|/)({_HARNESS_WORD})(?![a-z])|_(tests?|bench|ref)\.(c|cc|cpp|cu|hip)$")
_INPUT_NAME = re.compile(r"(?i)(?<![a-z])(data(set)?s?|inputs?|fixtures?|samples?|corpus|workloads?)(?![a-z])")
_TEST_RUNNER = re.compile(r"\b(py\.?test|unittest|ctest|tox|(cargo|go|npm) test)\b")
_LARGEST_SETTINGS_FILE = 4096
_FILES_WORTH_A_FOLDER = 4


@dataclass(frozen=True)
class Reads:
    """The files that each of the baseline's commands opened."""

    build: set[str]
    check: set[str]
    benchmark: set[str]


def covers(patterns: Sequence[str], file: str) -> bool:
    """A pattern names a file, a glob, or a folder with all that is in it."""
    names = [file, *_folders_of(file)]
    variants = {form for pattern in patterns for form in (pattern, pattern.replace("**/", ""))}
    globs = [form for form in variants if "*" in form or "?" in form or "[" in form]
    return not variants.isdisjoint(names) or any(fnmatchcase(name, form) for name in names for form in globs)


def guards(campaign: Campaign, file: str) -> bool:
    return covers(campaign.protected, file) and not covers(campaign.editable, file)


def defaults(campaign: Campaign, tree: Path, files: Sequence[str], reads: Reads | None) -> list[str]:
    """What is plainly harness, or its input. `python main.py` may well name the code under test."""
    known = {name for file in files for name in (file, *_folders_of(file))}
    commands = (campaign.build, campaign.check, campaign.benchmark)
    built, checked, timed = (_named(recipes.expanded(tree, command or ""), known) for command in commands)
    seen = reads or Reads(set(), set(), set())
    under_test = (seen.build | seen.benchmark) & known

    harness = {name for name in checked | timed if _HARNESS_NAME.search(name)}
    opened = under_test | seen.check & known if reads else set(files)
    harness |= {name for name in built | opened if _PLAINLY_HARNESS.search(name)}
    if _TEST_RUNNER.search(campaign.check or ""):
        harness |= {file for file in files if re.search(r"(^|/)(conf|py)?tests?(?![a-z])", file)}
    # A check that leaves files for the benchmark reads the code under test as well.
    if campaign.tidy or under_test:
        by_check = checked | (seen.check & known if campaign.benchmark else set())
        harness |= {name for name in by_check - built - timed if not _belongs_to(under_test, name, known)}
    named = checked | timed
    for script in sorted(harness):
        named |= _named(kinds.text_of(tree / script), known, PurePosixPath(script).parent)
    harness |= {name for name in named if (_PLAINLY_HARNESS if name in under_test else _HARNESS_NAME).search(name)}
    harness |= _inputs(campaign, tree, set(files) - harness, named, reads)
    harness -= {*campaign.outputs, *([campaign.kernel.source] if campaign.kernel else [])}
    kept = {name for name in harness if not (covers(campaign.editable, name) or kinds.is_compiled(tree / name))}
    return _shortest(kept, files)


def _belongs_to(under_test: set[str], name: str, known: set[str]) -> bool:
    """Source for a compiler, a folder of the code under test, or another module of its package."""
    package = str(PurePosixPath(name).parent)
    is_sibling = f"{package}/__init__.py" in known and any(one.startswith(f"{package}/") for one in under_test)
    return (
        is_sibling
        or kinds.is_c_like(name)
        or kinds.is_build_file(name)
        or any(covers([name], one) for one in under_test)
    )


def _inputs(campaign: Campaign, tree: Path, files: set[str], named: set[str], reads: Reads | None) -> set[str]:
    """Less input is less work. A small file that only the code names is its settings, and stays free."""
    used = files & (named | (reads.benchmark | reads.check if reads else {*filter(_INPUT_NAME.search, files)}))
    # With no code left to edit, the data must be what is to be tuned.
    if not any(kinds.is_code(tree, name) for name in (used if reads and not campaign.build else files)):
        return set()
    return {
        name
        for name in used
        if not kinds.is_code(tree, name)
        and (name in named or _INPUT_NAME.search(name) or (tree / name).lstat().st_size > _LARGEST_SETTINGS_FILE)
    }


def _shortest(names: set[str], files: Sequence[str]) -> list[str]:
    """A folder stands for its files where it has several, and all are listed."""
    held, listed = (
        Counter(folder for file in some for folder in _folders_of(file)) for some in (files, names & {*files})
    )
    names = names | {folder for folder, count in listed.items() if _FILES_WORTH_A_FOLDER <= count == held[folder]}
    return sorted(name for name in names if names.isdisjoint(_folders_of(name)))


def _folders_of(file: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(file).parents[:-1]]


def _named(text: str, known: set[str], folder: PurePosixPath | None = None) -> set[str]:
    """The known files that a command or script mentions. `./test_sum` mentions test_sum.c."""
    plain = re.findall(r"[^\s;&|<>()'\"=,@]+", text) + re.findall(r"(?:\\ |[^\s;&|<>()'\"=])+", text)
    quoted = (one or other for one, other in re.findall(r"\"([^\"\n]+)\"|'([^'\n]+)'", text))
    paths = {PurePosixPath(word.replace("\\ ", " ")) for word in (*plain, *quoted)}
    words = {str(start / path) for path in paths for start in {PurePosixPath(), folder or PurePosixPath()}}
    sources = (name for name in known if not folder and kinds.is_c_like(name) and _HARNESS_NAME.search(name))
    return words & known | {name for name in sources if name.rpartition(".")[0] in words}
