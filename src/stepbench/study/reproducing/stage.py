"""Lay a stored study's files out as they lay, so that its imports and paths lead to them."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from stepbench.core.errors import InputError
from stepbench.core.fingerprints import value_fingerprint
from stepbench.results.provenance import installed
from stepbench.results.studies import CODE, STUDIES, StoredStudy, file_digest
from stepbench.study.dependence.dependencies import Dependency, Kind


class Stage:
    """A stored study, with where its data files are now. Making one runs nothing.

    Attributes
    ----------
    changes : what is not as it was, as sentences.
    """

    def __init__(self, folder: Path, study: StoredStudy) -> None:
        self.folder, self.study = folder.absolute(), study
        self.kept = folder / STUDIES / study.name
        self.changes: list[str] = []
        paths = [study.results_folder, *study.code, *study.data, *study.search_path]
        # Stands in for the project's folder, as deep as its paths climb.
        self._project = Path("/", *"_" * max(Path(name).parts.count("..") for name in paths))
        self._data = {name: found for name in study.data if (found := self._find(name))}
        for library, version in study.libraries.items():
            # One that was built here is known by a digest too.
            now = installed(library) if " " not in version else ""
            now = now or Dependency(Kind.PACKAGE, library).digest()
            if now != version:
                self.changes.append(f"{library} was {version}, and is {now} now.")
        for name, digest in study.environment.items():
            if name not in os.environ or digest not in ("", value_fingerprint(os.environ[name])):
                how = "has another value" if name in os.environ else "is not set"
                self.changes.append(f"The environment variable {name} {how} now.")
        if study.secrets:
            self.changes.append(f"The folder withholds the value of {', '.join(study.secrets)}.")

    def build(self, root: Path) -> dict[str, str]:
        """Copy the code and link the data, below `root`. Returns the paths to write otherwise."""
        study, below = self.study, self.below
        for name in {study.working_folder, *map(os.path.dirname, [*study.code, *self._data])}:
            below(root, name).mkdir(parents=True, exist_ok=True)
        for name, copy in study.code.items():
            try:
                shutil.copyfile(self.kept / CODE / copy, below(root, name))
            except OSError as error:
                raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        for name, found in self._data.items():
            below(root, name).symlink_to(found)
        for name in {study.working_folder, *map(os.path.dirname, [*study.code, *self._data])}:
            self._link_neighbours(name, below(root, name))
        now = self._data | {name: below(root, name) for name in study.code}
        return {text: str(now[name]) for text, name in study.spellings.items() if name in now}

    def below(self, root: Path, name: str) -> Path:
        """Where a path of the study lies, once it is built below `root`."""
        return root / os.path.normpath(self._project / name).lstrip("/")

    def _places(self, name: str) -> list[Path]:
        """As the arguments spell it, then as seen from the results, and from here."""
        study, path = self.study, self._project / name
        starts = [(self.folder, study.results_folder), (Path.cwd(), study.working_folder)]
        return [Path(text).expanduser() for text, it in study.spellings.items() if it == name] + [
            Path(os.path.normpath(now / os.path.relpath(path, self._project / then)))
            for now, then in starts
        ]

    def _find(self, name: str) -> Path | None:
        beside = [place / Path(name).name for place in (Path.cwd(), self.folder)]
        # A path that climbs may have climbed to the root.
        beside += [Path(os.path.normpath(f"/{name}"))] * name.startswith("../")
        digests = {}
        for place in dict.fromkeys([*self._places(name), *beside]):
            digests[place] = file_digest(place)
            if digests[place] == self.study.data[name]:
                return place
        changed = next((place for place, digest in digests.items() if digest), None)
        self.changes.append(
            f"The data file {changed} has changed."
            if changed
            else f"The data file {name} is missing; put it in the current folder."
        )
        return changed

    def _link_neighbours(self, name: str, staged: Path) -> None:
        """A native library may have read any of them unseen. Source comes only from the study."""
        for place in self._places(name):
            with suppress(OSError):
                for entry in place.iterdir():
                    is_code = entry.suffix == ".py" or entry.name == "__pycache__"
                    if not (is_code or os.path.lexists(staged / entry.name)):
                        (staged / entry.name).symlink_to(entry)
