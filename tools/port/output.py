"""Write a port, overwriting nothing unasked."""

import filecmp
import os
import shutil
from pathlib import Path

from wavesmith.tools.base import call, store
from wavesmith.tools.base.errors import WavesmithError
from wavesmith.tools.port.tree import Tree


def write(tree: Tree, contents: dict[str, bytes], folder: Path, *, overwrite: bool) -> None:
    """`contents` replaces or adds files, and the rest of `tree` is copied. Every check comes before the first write."""
    names = list(dict.fromkeys([*tree.files, *contents, *tree.links]))
    pending = [name for name in names if not _is_current(tree, contents, folder, name)] if folder.exists() else names
    if folder.exists():
        _check(tree, folder, names, pending, overwrite=overwrite)
    for parent in {(folder / name).parent for name in pending}:
        parent.mkdir(parents=True, exist_ok=True)
    for done, name in enumerate(pending):
        call.report("Writing", done, len(pending))
        path, original = folder / name, tree.root / name
        path.unlink(missing_ok=True)
        if name in tree.links:
            path.symlink_to(tree.links[name])
        elif name in contents:
            store.write_atomically(path, contents[name])
            if original.exists():
                shutil.copymode(original, path)
        else:
            shutil.copy(original, path)


def _is_current(tree: Tree, contents: dict[str, bytes], folder: Path, name: str) -> bool:
    path = folder / name
    if path.is_symlink() or name in tree.links:
        return path.is_symlink() and str(path.readlink()) == tree.links.get(name)
    if not path.is_file():
        return False
    return (
        path.read_bytes() == contents[name] if name in contents else filecmp.cmp(tree.root / name, path, shallow=False)
    )


def _check(tree: Tree, folder: Path, names: list[str], pending: list[str], *, overwrite: bool) -> None:
    inputs = {tree.root / name for name in tree.files}
    for name in names:
        if folder / name in inputs:
            raise WavesmithError(f"The port would replace its own input, {folder / name}. Choose another output_dir.")
        parent = (folder / name).parent
        if Path(os.path.realpath(parent)) != parent or ((folder / name).is_dir() and name not in tree.links):
            raise WavesmithError(f"A link or folder is in the way of {folder / name}. Choose an empty output_dir.")
    if (taken := [name for name in pending if os.path.lexists(folder / name)]) and not overwrite:
        raise WavesmithError(
            f"{folder} already holds {len(taken)} file(s) that the port would change: {', '.join(taken[:5])}. "
            "Nothing was written. Choose another output_dir, or set overwrite."
        )
