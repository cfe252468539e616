"""Unpack Debian packages into a folder, leaving the system as it is."""

import functools
import hashlib
import io
import lzma
import re
import shutil
import tarfile
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from wavesmith.tools.base import call, process, settings, store
from wavesmith.tools.base.errors import WavesmithError

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_DEBIAN_SUITES = re.compile(r"bullseye|bookworm|trixie|forky|duke|sid|(old)*stable|testing|unstable")


def mirror() -> str | None:
    return settings.debian_mirror() or _mirror_of_this_machine()


@functools.cache
def _mirror_of_this_machine() -> str | None:
    if not (shutil.which("apt-get") and KEYRING.exists()):
        return None
    fields = "$(RELEASE)|$(COMPONENT)|$(REPO_URI)"
    listed = process.run(["apt-get", "indextargets", "--no-release-info", "--format", fields], timeout=30)
    rows = [row for line in listed.stdout.splitlines() if len(row := line.split("|", 2)) == 3]
    found = [uri for suite, component, uri in rows if _DEBIAN_SUITES.fullmatch(suite) and component == "main"]
    # Other people's repositories name their suites after Debian's too.
    return min(found, key=lambda uri: not uri.rstrip("/").endswith(("/debian", "debian.list")), default=None)


def unpack(source: str, suite: str, names: Sequence[str], destination: Path) -> dict[str, str]:
    """Unpack `names` without their dependencies, and return the version of each."""
    call.report(f"Fetching {len(names)} header packages from Debian {suite}")
    with store.scratch_folder(destination.parent) as scratch:
        fetch = _fetch_with_apt if shutil.which("apt-get") and KEYRING.exists() else _fetch_directly
        fetch(source.rstrip("/"), suite, names, scratch)
        versions = {}
        for package in scratch.glob("*.deb"):
            _extract(package, destination)
            name, version, _ = package.stem.split("_")
            versions[name] = version
    return versions


def _fetch_with_apt(source: str, suite: str, names: Sequence[str], scratch: Path) -> None:
    """apt checks the archive's signature, and knows this machine's proxies and credentials."""
    for folder in ("lists/partial", "cache", "empty"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "sources.list").write_text(f"deb [arch=amd64 signed-by={KEYRING}] {source} {suite} main\n")
    # Read after the system's configuration, so that its hooks, which write outside this folder, can be cleared.
    (scratch / "apt.conf").write_text(
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
        '#clear Acquire::IndexTargets::deb::DEP-11;\nAcquire::Languages "none";\nAcquire::Retries "3";\n'
        'APT::Update::Error-Mode "any";\nAPT::Sandbox::User "root";\n'
    )
    private = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "empty",
        "Etc::PreferencesParts": "empty",
        "State::Lists": "lists",
        "Cache": "cache",
    }
    options = [f"-oDir::{key}={scratch / value}" for key, value in private.items()]
    apt = ["apt-get", "-qq", "-c", str(scratch / "apt.conf"), *options, "-oDir::State::Status=/dev/null"]
    for action in (["update"], ["download", *names]):
        finished = process.run([*apt, *action], cwd=scratch, timeout=600)
        if not finished.ok:
            raise WavesmithError(f"`apt-get {action[0]}` for Debian {suite} {finished.describe_failure()}")


def _fetch_directly(source: str, suite: str, names: Sequence[str], scratch: Path) -> None:
    """With no keyring to check a signature against, trust rests on TLS and the index's checksums."""
    if not source.startswith(("https://", "file:")):
        raise WavesmithError(
            "Without apt and Debian's keyring, WAVESMITH_DEBIAN_MIRROR must be an https: or file: URL."
        )
    try:
        index = lzma.decompress(_download(f"{source}/dists/{suite}/main/binary-amd64/Packages.xz")).decode()
    except lzma.LZMAError as error:
        raise WavesmithError(f"The package index at {source} is damaged: {error}.") from error
    for name in names:
        stanza = re.search(rf"^Package: {re.escape(name)}\n(?:.+\n)+", index, re.MULTILINE)
        if not stanza:
            raise WavesmithError(f"Debian {suite} at {source} has no package {name}.")
        fields = dict(re.findall(r"^(\w+): (.*)", stanza[0], re.MULTILINE))
        content = _download(f"{source}/{fields['Filename']}")
        if hashlib.sha256(content).hexdigest() != fields["SHA256"]:
            raise WavesmithError(f"{name} from {source} does not match its checksum.")
        (scratch / Path(fields["Filename"]).name).write_bytes(content)


def _download(url: str) -> bytes:
    call.check_cancelled()
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            return bytes(response.read())
    except OSError as error:
        raise WavesmithError(f"Could not download {url}: {error}.") from error


def _extract(package: Path, destination: Path) -> None:
    """Only plain files are kept: the links in a -dev package point at libraries that are not fetched."""
    with tarfile.open(fileobj=io.BytesIO(_data_member(package))) as archive:
        for member in archive:
            if member.isfile() and ".." not in Path(member.name).parts and (file := archive.extractfile(member)):
                path = destination / member.name.lstrip("./")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.read())


def _data_member(package: Path) -> bytes:
    """A .deb is an `ar` archive: 8 bytes of magic, then members with 60-byte headers, padded to even sizes."""
    content, offset = package.read_bytes(), 8
    while offset + 60 <= len(content):
        name, size = content[offset : offset + 16], int(content[offset + 48 : offset + 58])
        if name.startswith(b"data.tar"):
            return content[offset + 60 : offset + 60 + size]
        offset += 60 + size + size % 2
    raise WavesmithError(f"{package.name} is not a Debian package.")
