"""Port one file into the cache, for tools that build CUDA source as HIP."""

from pathlib import Path

from wavesmith.tools.base import settings, store
from wavesmith.tools.port import output, porter, tree


def as_hip(file: Path) -> Path:
    """A port of the file, kept under the digest of its contents; or the file itself, if it is HIP already."""
    files = tree.of_file(file)
    contents = porter.port(files, additive=False, single_file=True).contents()
    if not contents:
        return file
    digests = {name: store.file_digest(files.root / name) for name in files.files}
    folder = (
        settings.artefacts()
        / "sources"
        / store.digest(digests, {name: store.bytes_digest(one) for name, one in contents.items()})
    )
    if not folder.exists():
        with store.scratch_folder(folder.parent) as draft:
            output.write(files, contents, draft, overwrite=False)
            store.publish(draft, folder)
    return folder / file.name
