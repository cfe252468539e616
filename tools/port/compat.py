"""The files that a port carries in its `wavesmith/` folder."""

import re
from collections.abc import Mapping
from pathlib import Path

from wavesmith.tools.port.project import COMPAT_FOLDER

HEADERS = Path(__file__).with_name("headers")
NAMES = "compat_names.h"


def files(parts: set[str], macro_names: Mapping[str, str]) -> dict[str, bytes]:
    """`parts`, and whatever they include."""
    contents = {}
    waiting = sorted(parts - {NAMES})
    for part in waiting:
        if part not in contents:
            contents[part] = (HEADERS / part).read_bytes()
            # compat.h takes only those parts that are there.
            waiting += re.findall(r'#include "(.+)"', contents[part].decode()) if part != "compat.h" else []
    if macro_names:
        defines = "".join(f"#define {name} {new}".rstrip() + "\n" for name, new in sorted(macro_names.items()))
        contents[NAMES] = f"// The CUDA names that this project uses, as HIP's.\n#pragma once\n{defines}".encode()
    return {f"{COMPAT_FOLDER}/{part}": content for part, content in sorted(contents.items())}
