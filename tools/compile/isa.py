"""Count a disassembly's instructions by kind."""

import functools
import re
from collections import Counter

_KINDS = (
    ("matrix", r"v_(mfma|smfmac|wmma|swmmac)"),
    ("scratch", r"scratch_"),
    ("atomic", r"(global|flat|buffer)_atomic"),
    ("global_load", r"(global|flat|t?buffer|image)_(load|sample|gather)"),
    ("global_store", r"(global|flat|t?buffer|image)_store"),
    ("cross_lane", r"ds_(b?permute|swizzle)|v_(read|write|perm)(first)?lane|v_\w+_dpp"),
    ("lds", r"ds_"),
    ("scalar_load", r"s_(buffer_)?load"),
    ("barrier", r"s_barrier"),
    ("wait", r"s_(wait|nop|delay|sleep)"),
    ("branch", r"s_(c?branch|setpc|swappc|call)"),
    ("valu", r"v_"),
    ("salu", r"s_"),
)


def instruction_mix(listing: str) -> dict[str, dict[str, int]]:
    """Static counts for each function of `llvm-objdump -d`'s output: a loop's body counts once."""
    pieces = re.split(r"^[0-9a-f]+ <(.+)>:$", listing, flags=re.MULTILINE)
    mixes = {}
    for symbol, body in zip(pieces[1::2], pieces[2::2], strict=True):
        mnemonics = re.findall(r"^\t([a-z]\w+)", body, re.MULTILINE)
        while mnemonics and mnemonics[-1] in ("s_nop", "s_code_end"):  # Padding.
            mnemonics.pop()
        mixes[symbol] = dict(Counter(map(_kind, mnemonics)).most_common())
    return mixes


@functools.cache
def _kind(mnemonic: str) -> str:
    return next((kind for kind, pattern in _KINDS if re.match(pattern, mnemonic)), "other")
