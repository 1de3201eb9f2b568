"""Read what `pytest --benchmark-json` writes."""

from pathlib import Path

import msgspec

from stepbench.core.errors import InputError
from stepbench.gate.verdict.findings import MicroBenchmark


def read_micro(path: Path) -> list[MicroBenchmark]:
    try:
        return [
            msgspec.convert(entry["stats"] | {"name": entry["name"]}, MicroBenchmark)
            for entry in msgspec.json.decode(path.read_bytes())["benchmarks"]
        ]
    except (OSError, LookupError, TypeError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read pytest-benchmark results from {path}: {error}") from None
