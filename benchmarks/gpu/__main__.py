"""Measure the GPU path against its targets: `python -m benchmarks.gpu`."""

import argparse
from importlib import import_module

from stepbench.core.backend_choice import get_backend

PARTS = ["kernels", "nmf", "lpgd", "break_even", "batched_sag", "study"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
parser.add_argument(
    "--rehearse", action="store_true", help="run on the CPU with small inputs, to check the code"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"unknown part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
backend = get_backend("numpy" if arguments.rehearse else "cupy").name
for part in arguments.parts or PARTS:
    import_module(f"benchmarks.gpu.{part}").main(backend, arguments.rehearse)
