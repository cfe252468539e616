"""A campaign's private git repository. The user's folder, and any repository in it, is only ever read."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from wavesmith.tools.base import store
from wavesmith.tools.base.errors import WavesmithError

_IDENTITY = {"NAME": "Wavesmith", "EMAIL": "wavesmith@localhost"}
_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    **{f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _IDENTITY.items()},
}
_NO_PROGRAMS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "safe.directory=*")
_BYTES_AS_THEY_ARE = "* -text -filter -ident -working-tree-encoding !diff\n"


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def create(cls, folder: Path) -> "Repository":
        (folder / "info").mkdir(parents=True)
        _git("init", "--bare", "--template=", cwd=folder)
        (folder / "info/attributes").write_text(_BYTES_AS_THEY_ARE)
        (folder / "info/exclude").write_text("__pycache__/\n")
        return cls(folder)

    def unignored_files(self, tree: Path) -> list[str]:
        """What git would add from `tree`, with submodules and other nested repositories as plain folders."""
        found = []
        empty = self.folder / "no-index"
        for name in _names(self._run("ls-files", "-z", "--others", "--exclude-standard", tree=tree, index=empty)):
            found += [name + inner for inner in self.unignored_files(tree / name)] if name.endswith("/") else [name]
        return found

    def commit(self, tree: Path, files: Iterable[str], message: str, parent: str | None = None) -> str:
        """Record those of `files` that exist under `tree`."""
        present = sorted(name for name in set(files) if _is_content(tree, name))
        with store.scratch_folder(self.folder) as scratch:
            index, listed = scratch / "index", b"".join(os.fsencode(name) + b"\0" for name in present)
            self._run("update-index", "--add", "-z", "--stdin", tree=tree, index=index, stdin=listed)
            snapshot = self._run("write-tree", index=index).decode().strip()
        parents = ["-p", parent] if parent else []
        text = message.replace("\0", "").encode(errors="replace")
        commit = self._run("commit-tree", snapshot, *parents, stdin=text).decode().strip()
        self._run("update-ref", f"refs/kept/{commit}", commit)
        return commit

    def files(self, commit: str) -> list[str]:
        return _names(self._run("ls-tree", "-r", "-z", "--name-only", commit))

    def changed(self, old: str, new: str) -> list[str]:
        return _names(self._run("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new))

    def patch(self, old: str, new: str) -> bytes:
        return self._run("diff-tree", "-r", "--patch", "--binary", "--no-renames", old, new)

    def export(self, commit: str, tree: Path) -> None:
        """A plain copy of a commit, with no link back to this repository."""
        tree.mkdir(parents=True)
        with store.scratch_folder(self.folder) as scratch:
            self._run("read-tree", "--reset", "-u", commit, tree=tree, index=scratch / "index")

    def add_worktree(self, tree: Path, commit: str) -> None:
        with store.locked(self.folder / "worktrees.lock", "another candidate to be created"):
            self._run("worktree", "add", "--detach", str(tree), commit)

    def remove_worktree(self, tree: Path) -> None:
        with store.locked(self.folder / "worktrees.lock", "another candidate to be created"):
            shutil.rmtree(tree, ignore_errors=True)
            self._run("worktree", "prune")

    def _run(self, *arguments: str, tree: Path | None = None, index: Path | None = None, stdin: bytes = b"") -> bytes:
        where = [f"--git-dir={self.folder}", *([f"--work-tree={tree}"] if tree else [])]
        return _git(*where, *arguments, cwd=tree or self.folder, index=index, stdin=stdin)


def tracked_by_user(folder: Path) -> list[str]:
    """Files that the user's own repository tracks, which may match its ignore rules."""
    try:
        return _names(_git("ls-files", "-z", "--recurse-submodules", cwd=folder))
    except WavesmithError:
        return []


def _git(*arguments: str, cwd: Path, index: Path | None = None, stdin: bytes = b"") -> bytes:
    if not shutil.which("git"):
        raise WavesmithError("Campaigns need git, and it is not on PATH. Install it (apt install git).")
    import git

    # A server started from a git hook inherits variables that point at the user's repository.
    inherited = dict.fromkeys(name for name in os.environ if name.startswith("GIT_") and name != "GIT_EXEC_PATH")
    environment = inherited | _ENVIRONMENT | ({"GIT_INDEX_FILE": str(index)} if index else {})
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        status, output, errors = git.Git(cwd).execute(
            ["env", *_as_arguments(environment), "git", *_NO_PROGRAMS, *arguments],
            istream=source,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status:
        raise WavesmithError(
            f"git failed in {cwd}: {errors[-500:]}\nCheck the folder's permissions and the free space."
        )
    return bytes(output)


def _as_arguments(environment: dict[str, str | None]) -> Sequence[str]:
    """For `env`, because GitPython cannot unset a variable."""
    unset = [f"-u{name}" for name, value in environment.items() if value is None]
    return [*unset, *(f"{name}={value}" for name, value in environment.items() if value is not None)]


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def _is_content(tree: Path, name: str) -> bool:
    """A file or a link that is really in the tree, and not reached through a link."""
    path = tree / name
    return (path.is_symlink() or path.is_file()) and path.parent.resolve() == path.parent
