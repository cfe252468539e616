"""How many of another tool's name mappings the name table shares.

The reference is a TSV file with a heading and three columns: library, CUDA name, HIP name.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

from wavesmith.tools.port import vocabulary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--without", nargs="*", default=[], help="libraries to leave out")
    parser.add_argument("--list", action="store_true", help="print each name that is missed or differs")
    given = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    with given.reference.open(newline="") as file:
        rows = [row for row in list(csv.reader(file, delimiter="\t"))[1:] if row[2] and row[0] not in given.without]
    for library, cuda, hip in rows:
        ours = vocabulary.translation(cuda)
        for group in (library, "all"):
            counts.update({(group, "mapped"): 1, (group, "covered"): bool(ours), (group, "equal"): ours == hip})
        if given.list and ours != hip:
            print(library, cuda, hip, ours or "-")
    for library in [*sorted({row[0] for row in rows}), "all"]:
        mapped, covered, equal = (counts[library, column] for column in ("mapped", "covered", "equal"))
        print(f"{library:14}{mapped:6} mapped{covered:6} covered ({covered / mapped:6.1%}){equal:6} to the same name")


if __name__ == "__main__":
    main()
