"""Where the running stepbench came from. On an index, its name may be a stranger's package."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from stepbench.core.errors import InputError

_ADVICE = "give its folder, wheel or git URL with --stepbench-from"


def stepbench_url(given: str | None) -> str:
    """A URL from which pip can install stepbench."""
    if given is None:
        url = recorded_url(distribution("stepbench").read_text("direct_url.json"))
    else:
        url = given if re.match(r"[a-z+]+://\S+$", given) else Path(given).resolve().as_uri()
    if url.startswith("file:") and not Path(path := url2pathname(urlparse(url).path)).exists():
        raise InputError(f"there is no stepbench at {path}; {_ADVICE}")
    return url


def recorded_url(direct_url: str | None) -> str:
    """From the record that installers keep (PEP 610). A git URL is pinned to its commit."""
    if direct_url is None:
        raise InputError(f"pip did not record where stepbench came from; {_ADVICE}")
    record = json.loads(direct_url)
    url = record["url"]
    if vcs := record.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{url}#subdirectory={record['subdirectory']}" if "subdirectory" in record else url
