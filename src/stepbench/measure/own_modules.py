"""Which modules are the user's."""

import functools
import sys

from stepbench.core.ownership import release_of

_release_of = functools.cache(release_of)


def is_users(module: str) -> bool:
    """Whether a module is neither Python's, nor ours, nor a library's."""
    top = str(module).partition(".")[0]
    if top == "__main__":
        return True
    if top == "stepbench" or top in sys.stdlib_module_names:
        return False
    files = (
        getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in (top, module)
    )
    return not (file := next(filter(None, files), "")) or _release_of(file) is None
