"""What the gate reads from git. It never writes there."""

import subprocess
from pathlib import Path

from msgspec import Struct

from stepbench.core.errors import InputError

#: Where `init` puts its configuration if the repository has an asv suite of its own.
SECOND_CONFIG = "asv.stepbench.json"
CONFIGS = (SECOND_CONFIG, "asv.conf.json", "asv.conf.jsonc")


class Commit(Struct):
    hash: str
    short: str
    date: str
    subject: str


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

    def ends(self, base: str, head: str | None) -> tuple[str, str]:
        """The two commits to compare. As for `git diff`, `A...B` begins at the merge base."""
        first, dots, last = base.partition("..." if "..." in base else "..")
        if not dots:
            return self.commit(base), self.commit(head or "HEAD")
        if head:
            raise InputError(f"{base} names both commits already; leave out {head}")
        start, end = self.commit(first or "HEAD"), self.commit(last or "HEAD")
        if dots == "..":
            return start, end
        if shared := self.git("merge-base", start, end):
            return shared, end
        raise InputError(f"the ends of {base} have no common ancestor{self.shallow_hint()}")

    def line(self, span: str) -> list[Commit]:
        """The first parents along `A..B`, after the commit that they start from, oldest first.

        A single revision stands for all of its history.
        """
        first, last = self.ends(span, None) if ".." in span else ("", self.commit(span))
        log = ["log", "--first-parent", "--no-show-signature", "--format=%H%x00%h%x00%cs%x00%s"]
        lines = (self.git(*log, f"{first}..{last}" if first else last, "--") or "").split("\n")
        if first and lines[0]:
            lines.append(self.git(*log, "-1", f"{lines[-1].partition(chr(0))[0]}^", "--") or "")
        if len(commits := [Commit(*line.split("\0")) for line in reversed(lines) if line]) < 2:
            raise InputError(f"{span} holds no commit to compare with another{self.shallow_hint()}")
        return commits

    def has_any(self, commit: str, paths: list[Path]) -> bool:
        """Whether the commit has one of these files. True if one is outside the repository."""
        if not all(path.is_relative_to(self.root) for path in paths):
            return True
        return self.git("ls-tree", commit, "--", *map(str, paths)) != ""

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
