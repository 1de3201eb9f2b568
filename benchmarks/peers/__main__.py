"""Print our ratio to the fastest peer: `python -m benchmarks.peers [FAMILY]...`."""

import argparse
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.peers.race import THREADS
from benchmarks.peers.report import summarize

FAMILIES = sorted(
    file.stem.removeprefix("versus_") for file in Path(__file__).parent.glob("versus_*.py")
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
parser.add_argument("--threads", type=int, help="only this many; by default one, and all")
arguments = parser.parse_args()
if unknown := set(arguments.families) - set(FAMILIES):
    parser.error(f"unknown family {unknown.pop()!r}; choose from {', '.join(FAMILIES)}")
if arguments.threads:
    THREADS[:] = [arguments.threads]
for family in arguments.families or FAMILIES:
    module = import_module(f"benchmarks.peers.versus_{family}")
    # After the import, which loads the libraries whose threads are to be limited.
    with threadpool_limits(THREADS[0]):
        module.main()
summarize()
