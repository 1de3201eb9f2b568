"""Which modules are the user's."""

import functools
import sys
from pathlib import Path


def is_users(module: str) -> bool:
    """Whether a module is neither Python's, nor ours, nor installed from an index."""
    top = str(module).partition(".")[0]
    if top == "__main__":
        return True
    if top == "stepbench" or top in sys.stdlib_module_names:
        return False
    files = (
        getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in (top, module)
    )
    return _is_users_file(top, next(filter(None, files), ""))


@functools.cache
def _is_users_file(top: str, file: str) -> bool:
    sites = [p for p in Path(file).parents if p.name in ("site-packages", "dist-packages")]
    return not sites or top in _installed_from_folders(sites[0])


@functools.cache
def _installed_from_folders(site: Path) -> set[str]:
    records = (file.with_name("RECORD") for file in site.glob("*.dist-info/direct_url.json"))
    lines = (line for file in records if file.is_file() for line in file.read_text().splitlines())
    return {line.partition("/")[0].partition(".")[0] for line in lines}
