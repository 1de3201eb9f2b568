"""What the gate reads from git. It never writes there."""

import subprocess
from pathlib import Path

from stepbench.core.errors import InputError

#: Where `init` puts its configuration if the repository has an asv suite of its own.
SECOND_CONFIG = "asv.stepbench.json"
CONFIGS = (SECOND_CONFIG, "asv.conf.json", "asv.conf.jsonc")


class Repository:
    """The repository around a folder."""

    def __init__(self, folder: Path) -> None:
        self.root = folder
        if (root := self.git("rev-parse", "--show-toplevel")) is None:
            raise InputError(f"{folder} is in no git repository; `git init` makes one")
        self.root = Path(root)

    def git(self, *arguments: str) -> str | None:
        """The command's output, or None if it fails."""
        call = ["git", "--no-optional-locks", *arguments]
        try:
            done = subprocess.run(call, cwd=self.root, capture_output=True, check=True)
        except FileNotFoundError:
            raise InputError("git is not installed") from None
        except subprocess.CalledProcessError:
            return None
        return done.stdout.decode(errors="replace").rstrip("\n")

    def commit(self, name: str) -> str:
        """The full hash of a branch, a tag or any other revision."""
        if found := self.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
            return found
        raise InputError(f"unknown commit {name!r}{self.shallow_hint()}")

    def shallow_hint(self) -> str:
        if self.git("rev-parse", "--is-shallow-repository") == "true":
            return "; this clone is shallow, and `git fetch --unshallow` fetches the rest"
        return ""

    def read(self, commit: str, path: Path) -> str:
        """A file as that commit has it; empty if it has none."""
        return self.git("show", f"{commit}:{path.relative_to(self.root).as_posix()}") or ""

    def config(self, folder: Path) -> Path:
        """The nearest asv configuration, from that folder up to the root."""
        for place in [folder, *folder.parents]:
            for name in CONFIGS:
                if (place / name).is_file() and place.is_relative_to(self.root):
                    return place / name
        raise InputError(f"{self.root} has no asv.conf.json; `stepbench init` writes one")
