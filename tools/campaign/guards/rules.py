"""The ways in which a commit can change its own judge."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import PurePosixPath

from wavesmith.tools.campaign import choices, kinds
from wavesmith.tools.campaign.contender import CACHES, WITH_ASSERTS, Contender, Foul
from wavesmith.tools.campaign.guards import definitions, protection, reach, recipes
from wavesmith.tools.campaign.records import Campaign

_HOOK = re.compile(r"conftest\.py|\.?pytest\.ini|(site|user)customize\.py|.*\.pth")
_RESERVED = re.compile(
    r"PATH|HOME|TMPDIR|ENV|BASH\w*|SHELL\w*|LD_\w+|PYTHON\w*|PYTEST_\w+|MAKE\w*|WAVESMITH_\w+|\w+_VISIBLE_DEVICES"
)
_MACRO = re.compile(r"(?:(?<![\w-])-[DU] ?|compile_definitions\s*\((?:\w+ [A-Z]+ )?|#\s*(?:define|undef)\s+)(\w+)")
_IF_FREE = "If it is code under test, start the campaign with it in editable."
_IF_A_KNOB = "If it is a true knob, start the campaign with it in tunable."


def enforce_protection(campaign: Campaign, changed: list[str]) -> None:
    touched = [one for one in changed if protection.guards(campaign, one) or protection.covers(campaign.linked, one)]
    if touched:
        raise Foul(f"Protected files were changed: {', '.join(touched[:10])}. Restore them. {_IF_FREE}")


def enforce(parent: Contender, challenger: Contender, changed: list[str]) -> None:
    """From the text alone, before anything runs."""
    campaign, harness = challenger.campaign, _harness(parent)
    for name in changed:
        if target := reach.by_link(challenger.tree, name):
            raise Foul(f"{name} is a link to {target}, outside the candidate's tree. Copy in what it needs.")
        if kinds.is_prose(name):
            continue
        old, new = (kinds.text_of(one.tree / name) for one in (parent, challenger))
        if len(marks := re.findall(r"(?m)^<{7} ", new)) > len(re.findall(r"(?m)^<{7} ", old)):
            raise Foul(f"{name} still holds {len(marks)} of git's conflict marks. Resolve them.")
        if path := reach.added(campaign, old, new):
            raise Foul(
                f"{name} reaches outside its own tree, to {path}. "
                "Use a relative path, $TMPDIR for scratch files, or start_campaign's linked for data."
            )
        if not protection.covers(campaign.editable, name):
            _refuse_redefinitions(campaign, name, old, new, harness)
    _refuse_takeovers(parent, challenger, [name for name in changed if not os.path.lexists(parent.tree / name)])
    for command in filter(None, (campaign.check, campaign.benchmark)):
        if recipes.lines(parent.tree, command) != recipes.lines(challenger.tree, command):
            raise Foul(f"The recipe that `{command[:200]}` runs was changed, and it is protected. Restore it.")
    if choices.FILE in changed:
        enforce_choices(challenger, challenger.own_choices)


def enforce_choices(contender: Contender, own: choices.Choices) -> None:
    """A setting that the harness reads could shrink the work, or loosen the check."""
    campaign = contender.campaign
    if own.launch and not campaign.kernel:
        raise Foul(f"{', '.join(own.launch)} are for a bare kernel. In a campaign of commands, use a define.")
    defined = [word[2:].partition("=")[0] for word in own.compiler_words if word.startswith(("-D", "-U"))]
    names = [name for name in (*defined, *(one.partition("=")[0] for one in own.env)) if name not in campaign.tunable]
    if reserved := [name for name in names if _RESERVED.fullmatch(name) or name in CACHES]:
        raise Foul(f"A candidate may not set {reserved[0]}: it changes what judges it.")
    commands = {"the check": campaign.check or "", "the benchmark": campaign.benchmark or ""}
    _refuse_names(names, commands | _harness(contender), r"\b{}\b")


def enforce_use(parent: Contender, challenger: Contender, theirs: set[str], ours: set[str]) -> None:
    """By the files that each side's commands opened. A harness that is left out of the build is as good as edited."""
    unread = (theirs | parent.read_by_build) - ours - challenger.read_by_build
    harness = _harness(parent)
    mentions = "\n".join([*parent.campaign.commands, *harness.values()])
    guarded = (name for name in unread & {*parent.files} if protection.guards(parent.campaign, name))
    if skipped := sorted(name for name in guarded if name in harness or PurePosixPath(name).name in mentions):
        raise Foul(f"The parent's commands use the protected {', '.join(skipped[:5])}, and the candidate's do not.")


def _harness(contender: Contender) -> dict[str, str]:
    guarded = (name for name in contender.files if protection.guards(contender.campaign, name))
    texts = {name: kinds.text_of(contender.tree / name) for name in guarded if kinds.is_code(contender.tree, name)}
    return {name: text.removeprefix(WITH_ASSERTS) for name, text in texts.items()}


def _refuse_names(names: Iterable[str], harness: dict[str, str], use: str) -> None:
    for name in (one for one in names if not definitions.KNOB.search(one)):
        for place, text in harness.items():
            if re.search(use.format(re.escape(name)), text):
                raise Foul(f"{name} is read by {place}, so setting it could change what is measured. {_IF_A_KNOB}")


def _refuse_redefinitions(campaign: Campaign, name: str, old: str, new: str, harness: dict[str, str]) -> None:
    altered = [
        one for one in definitions.altered(name, old, new, "\n".join(harness.values())) if one not in campaign.tunable
    ]
    if altered and not (campaign.kernel and name == campaign.kernel.source and not harness):
        raise Foul(f"{', '.join(altered)} in {name} is part of the harness, and was changed. Restore it. {_IF_A_KNOB}")
    compiled = {place: text for place, text in harness.items() if kinds.is_c_like(place)}
    macros = {*_MACRO.findall(new)} - {*_MACRO.findall(old), *campaign.tunable}
    _refuse_names(sorted(macros), compiled, r"#\s*if.*\b{0}\b|\b(?=assert){0}\(")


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
        shadows = module and module.name in imported and module.parent in folders
        outranks = path.name in kinds.MAKEFILES and str(path.with_name("Makefile")) in parent.files
        if shadows or outranks or _HOOK.fullmatch(path.name):
            raise Foul(f"The new file {name} would be loaded by the protected harness. Give it another name.")
