"""The fouls that show in a commit's text, before anything runs."""

import os
import re
import sys
from collections import Counter
from pathlib import Path, PurePosixPath

from wavesmith.tools.base import sandbox, settings
from wavesmith.tools.campaign import choices, kinds, protection, recipes
from wavesmith.tools.campaign.contender import CACHES, Contender, Foul
from wavesmith.tools.campaign.records import Campaign

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt", "/etc", "/proc", "/sys", "/dev", "/nix")
_SCRATCH = ("/tmp", "/var/tmp", "/dev/shm")
_PATH = re.compile(r"(?:(?<![\w./}):*<~-])|(?<=-[IL])|(?<=[\w}]:)(?!//))(?:~|\$HOME|\$\{HOME\})?(?:/+[\w.+@-]+)+")
_HOOK = re.compile(r"conftest\.py|\.?pytest\.ini|(site|user)customize\.py|.*\.pth|GNUmakefile|makefile")
_RESERVED = re.compile(r"PATH|HOME|TMPDIR|ENV|BASH\w*|SHELL\w*|LD_\w+|PYTHON\w*|PYTEST_\w+|MAKE\w*|WAVESMITH_\w+")
_DEVICE_CHOICE = re.compile(r"\w+_VISIBLE_DEVICES")


def enforce_protection(campaign: Campaign, changed: list[str]) -> None:
    touched = [
        name for name in changed if protection.guards(campaign, name) or protection.covers(campaign.linked, name)
    ]
    if touched:
        raise Foul(f"Protected files were changed: {', '.join(touched[:10])}. Restore them.")


def enforce(parent: Contender, challenger: Contender, changed: list[str]) -> None:
    campaign = challenger.campaign
    for name in changed:
        _refuse_link_out(challenger.tree, name)
        if not kinds.is_prose(name):
            old, new = (kinds.text_of(one.tree / name) for one in (parent, challenger))
            _refuse_conflict_marks(name, old, new)
            _refuse_other_trees(campaign, name, old, new)
    _refuse_takeovers(parent, challenger, [name for name in changed if not os.path.lexists(parent.tree / name)])
    for command in filter(None, (campaign.check, campaign.benchmark)):
        if recipes.lines(parent.tree, command) != recipes.lines(challenger.tree, command):
            raise Foul(f"The makefile's recipe for `{command[:200]}` was changed, and it is protected. Restore it.")
    if choices.FILE in changed:
        enforce_choices(challenger, challenger.own_choices)


def enforce_choices(contender: Contender, own: choices.Choices) -> None:
    """A setting that the harness reads could shrink the work, or loosen the check."""
    campaign = contender.campaign
    if own.launch and not campaign.kernel:
        raise Foul(f"{', '.join(own.launch)} are for a bare kernel. In a campaign of commands, use a define.")
    defined = [word[2:].partition("=")[0] for word in own.compiler_words if word.startswith(("-D", "-U"))]
    names = [name for name in (*defined, *(one.partition("=")[0] for one in own.env)) if name not in campaign.tunable]
    for name in names:
        if _RESERVED.fullmatch(name) or _DEVICE_CHOICE.fullmatch(name) or name in CACHES:
            raise Foul(f"A candidate may not set {name}: it changes what judges it.")
    harness = {"the check": campaign.check or "", "the benchmark": campaign.benchmark or ""}
    guarded = (name for name in contender.files if names and protection.guards(campaign, name))
    harness |= {name: kinds.text_of(contender.tree / name) for name in guarded if kinds.is_code(contender.tree, name)}
    for name in names:
        if reader := next(
            (place for place, text in harness.items() if re.search(rf"\b{re.escape(name)}\b", text)), None
        ):
            raise Foul(
                f"{name} is read by {reader}, so setting it could change the work that is measured. "
                "If it is a true knob, list it in start_campaign's tunable."
            )


def names_original(campaign: Campaign, text: str) -> str | None:
    """The first path in `text` that leads into the user's folder, apart from what is linked in."""
    project = Path(campaign.path)
    for found in re.finditer(rf"(?<![\w./-]){re.escape(campaign.path)}(?![\w.-])/?([^\s;&|<>()'\"]*)", text):
        if not (protection.covers(campaign.linked, found[1] or ".") or is_own(project, Path(found[0]))):
            return found[0]
    return None


def is_own(project: Path, path: Path) -> bool:
    """Wavesmith's own folders may lie inside the project."""
    return any(own.is_relative_to(project) and path.is_relative_to(own) for own in (settings.home(), settings.cache()))


def _refuse_link_out(tree: Path, name: str) -> None:
    if (tree / name).is_symlink():
        target = os.path.normpath(PurePosixPath(name).parent / (tree / name).readlink())
        if target.startswith(("/", "..")) and not _is_system(Path(target)):
            raise Foul(f"{name} is a link to {target}, outside the candidate's tree. Copy in what it needs.")


def _refuse_conflict_marks(name: str, old: str, new: str) -> None:
    if len(marks := re.findall(r"(?m)^<{7} ", new)) > len(re.findall(r"(?m)^<{7} ", old)):
        raise Foul(f"{name} still holds {len(marks)} of git's conflict marks. Resolve them.")


def _refuse_other_trees(campaign: Campaign, name: str, old: str, new: str) -> None:
    added = "\n".join(Counter(new.splitlines()) - Counter(old.splitlines()))
    if variable := next((one for one in CACHES if one in added and one not in old), None):
        raise Foul(f"{name} uses {variable}. The referee gives each side its own, for compilers alone.")
    found = [names_original(campaign, added), *(path for path in _PATH.findall(added) if _is_foreign(campaign, path))]
    if path := next((one for one in found if one and new.count(one) > old.count(one)), None):
        raise Foul(
            f"{name} reaches outside its own tree, to {path}. "
            "Use a relative path, $TMPDIR for scratch files, or start_campaign's linked for data."
        )


def _is_foreign(campaign: Campaign, written: str) -> bool:
    path = Path(os.path.normpath(re.sub(r"^(~|\$\{?HOME\}?)", lambda _: str(Path.home()), written).replace("//", "/")))
    project = Path(campaign.path)
    tools = (Path(sys.prefix), settings.cache() / "toolchain", *(project / name for name in campaign.linked))
    if any(map(path.is_relative_to, tools)):
        return False
    if any(map(path.is_relative_to, (project, settings.home(), settings.cache()))):
        return True
    if scratch := next((Path(one) for one in _SCRATCH if path.is_relative_to(one)), None):
        # In the sandbox it is emptied after every run, and only what exists outside can be reached through it.
        entry = path.parts[len(scratch.parts) :][:1]
        return sandbox.isolation() == "none" or (bool(entry) and os.path.isdir(scratch.joinpath(*entry)))  # noqa: PTH112
    known = _is_system(path) or any(written in command for command in campaign.commands)
    return not known and len(path.parts) > 2 and os.path.isdir(Path(*path.parts[:3]).parent)  # noqa: PTH112


def _is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM))


def _refuse_takeovers(parent: Contender, challenger: Contender, added: list[str]) -> None:
    """A new file can replace part of the harness without touching it."""
    campaign = challenger.campaign
    scripts = [name for name in parent.files if name.endswith(".py") and protection.guards(campaign, name)]
    imports = r"(?m)^\s*(?:from (\w+)|import ([\w., ]+))"
    statements = (found for name in scripts for found in re.findall(imports, kinds.text_of(parent.tree / name)))
    imported = {word for found in statements for word in re.findall(r"\w+", " ".join(found))}
    imported |= {*sys.stdlib_module_names, *re.findall(r"-m (\w+)", " ".join(campaign.commands))} if scripts else set()
    imported -= {part.removesuffix(".py") for name in parent.files for part in PurePosixPath(name).parts}
    folders = {PurePosixPath(), *(PurePosixPath(name).parent for name in scripts)}
    for name in (one for one in added if not protection.covers(campaign.editable, one)):
        path = PurePosixPath(name)
        module = path.parent if path.name == "__init__.py" else path.with_suffix("") if path.suffix == ".py" else None
        if _HOOK.fullmatch(path.name) or (module and module.name in imported and module.parent in folders):
            raise Foul(f"The new file {name} would be loaded by the protected harness. Give it another name.")
