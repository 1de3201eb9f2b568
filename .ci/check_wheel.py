"""Fail unless the wheel holds every source file, the templates and the linked folders included."""

import subprocess
import sys
import zipfile
from pathlib import Path

FOLDERS = ["src/stepbench", "problems", "reference_solvers", "reports"]

tracked = subprocess.check_output(["git", "ls-files", *FOLDERS], text=True).splitlines()
expected = {
    "stepbench/" + name.removeprefix("src/stepbench/")
    for name in tracked
    if not Path(name).is_symlink()
}
packed = {name for name in zipfile.ZipFile(sys.argv[1]).namelist() if ".dist-info/" not in name}
if packed != expected:
    sys.exit(
        f"missing from the wheel: {sorted(expected - packed)}; extra: {sorted(packed - expected)}"
    )
