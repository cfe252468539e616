"""A campaign's private git repository. The user's folder, and any repository in it, is only ever read."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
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


class GitFailed(WavesmithError):
    def __init__(self, folder: Path, complaint: str) -> None:
        super().__init__(f"git failed in {folder}: {complaint}\nCheck the folder's permissions and the free space.")
        self.complaint = complaint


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

    def ignored_files(self, tree: Path) -> list[str]:
        options = ("-z", "--others", "--ignored", "--exclude-standard")
        return _names(self._run("ls-files", *options, tree=tree, index=self.folder / "no-index"))

    def commit(
        self, tree: Path, files: Iterable[str], message: str, *parents: str, unchanged: Set[str] = frozenset()
    ) -> str:
        """Record those of `files` that exist under `tree`; but the `unchanged` ones as the first parent has them."""
        present = sorted(name for name in set(files) if _is_content(tree, name))
        with store.scratch_folder(self.folder) as scratch:
            index, listed = scratch / "index", b"".join(os.fsencode(name) + b"\0" for name in present)
            self._run("update-index", "--add", "-z", "--stdin", tree=tree, index=index, stdin=listed)
            if unchanged:
                entries = self._run("ls-tree", "-r", "-z", parents[0]).split(b"\0")
                kept = (entry + b"\0" for entry in entries if os.fsdecode(entry.partition(b"\t")[2]) in unchanged)
                self._run("update-index", "-z", "--index-info", tree=tree, index=index, stdin=b"".join(kept))
            snapshot = self._run("write-tree", index=index).decode().strip()
        ancestry = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace")
        commit = self._run("commit-tree", snapshot, *ancestry, stdin=text).decode().strip()
        # A name of its own, so that no lock left by a killed git can block it.
        self._run("update-ref", f"refs/kept/{uuid.uuid4().hex}", commit)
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

    def content_id(self, commit: str) -> str:
        return self._run("rev-parse", f"{commit}^{{tree}}").decode().strip()

    def common_ancestor(self, one: str, other: str) -> str:
        return self._run("merge-base", one, other).decode().strip()

    def add_worktree(self, tree: Path, commit: str) -> None:
        with self._worktrees():
            self._run("worktree", "add", "--detach", "--no-checkout", str(tree), commit)
        self._in_worktree(tree, "read-tree", "--reset", "-u", commit)

    def merge_into(self, tree: Path, commit: str) -> list[str]:
        """Leaves conflicts marked in the files, and names those."""
        failure = None
        try:
            self._in_worktree(tree, "merge", "--no-commit", "--no-ff", commit)
        except WavesmithError as error:
            failure = error
        conflicts = _names(self._in_worktree(tree, "diff", "-z", "--name-only", "--diff-filter=U"))
        if failure and not conflicts:
            raise failure
        self._in_worktree(tree, "reset", "--quiet")
        return conflicts

    def apply(self, tree: Path, patch: bytes, *options: str) -> None:
        """To any folder, whole or not at all."""
        self._run("apply", "--whitespace=nowarn", *options, "-", tree=tree, stdin=patch)

    def remove_worktree(self, tree: Path) -> None:
        with self._worktrees():
            # Renamed first: half of a worktree would look like edits that delete files.
            if tree.is_dir():
                tree.rename(tree.with_name(f".removed-{tree.name}"))
            for removed in tree.parent.glob(".removed-*"):
                shutil.rmtree(removed, ignore_errors=True)
            shutil.rmtree(self.folder / "worktrees" / tree.name, ignore_errors=True)

    @contextmanager
    def _worktrees(self) -> Iterator[None]:
        """Git fails on an entry that a kill or a full disk left half written."""
        with store.locked(self.folder / "worktrees.lock", "another candidate to be created"):
            for entry in self.folder.glob("worktrees/*"):
                parts = [entry / name for name in ("gitdir", "commondir", "HEAD")]
                if (entry / "locked").exists() or not all(part.exists() and part.stat().st_size for part in parts):
                    shutil.rmtree(entry, ignore_errors=True)
            yield

    def _in_worktree(self, tree: Path, *arguments: str) -> bytes:
        return _git(f"--git-dir={self.folder / 'worktrees' / tree.name}", f"--work-tree={tree}", *arguments, cwd=tree)

    def _run(self, *arguments: str, tree: Path | None = None, index: Path | None = None, stdin: bytes = b"") -> bytes:
        where = [f"--git-dir={self.folder}", *([f"--work-tree={tree}"] if tree else [])]
        return _git(*where, *arguments, cwd=tree or self.folder, index=index, stdin=stdin)


def tracked_by_user(folder: Path) -> list[str]:
    """Files that the user's own repository tracks, which may match its ignore rules."""
    try:
        return _names(_git("ls-files", "-z", "--recurse-submodules", cwd=folder))
    except WavesmithError:
        return []


def place_in_users_repository(folder: Path) -> str:
    """`git apply` silently skips a patch whose paths do not start at the repository's top."""
    try:
        return os.fsdecode(_git("rev-parse", "--show-prefix", cwd=folder)).rstrip("/\n")
    except WavesmithError:
        return ""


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
        raise GitFailed(cwd, errors[-500:])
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
