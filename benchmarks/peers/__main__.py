"""Print our ratio to the fastest peer: `python -m benchmarks.peers [FAMILY]...`."""

import argparse
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

FAMILIES = sorted(
    file.stem.removeprefix("versus_") for file in Path(__file__).parent.glob("versus_*.py")
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
parser.add_argument("--threads", type=int, default=1)
arguments = parser.parse_args()
for family in arguments.families or FAMILIES:
    if family not in FAMILIES:
        parser.error(f"unknown family {family!r}; choose from {', '.join(FAMILIES)}")
    module = import_module(f"benchmarks.peers.versus_{family}")
    # After the import, which loads the libraries whose threads are to be limited.
    with threadpool_limits(arguments.threads):
        module.main()
