"""Keep a study in its folder, with all that it takes to run it again."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import sys
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from stepbench.catalog.data_files.paths import files_of
from stepbench.catalog.user_code import names_user_code
from stepbench.core.errors import InputError
from stepbench.core.fingerprints import value_fingerprint
from stepbench.core.imports import dependencies
from stepbench.protocols.problem import Problem
from stepbench.results.studies import ARRAYS, CODE, OBJECTS, RECORD, STUDIES, StoredStudy
from stepbench.study.archiving.arguments import Packer
from stepbench.study.archiving.originals import Originals
from stepbench.study.archiving.privacy import is_secret
from stepbench.study.archiving.survey import Survey
from stepbench.study.dependence.dependencies import ABSENT, Dependency, Kind
from stepbench.study.dependence.reach import Reach

if TYPE_CHECKING:
    import pyarrow as pa

    from stepbench.results.store import Writer

# These say where and how a study is carried out, and not what it is.
_NOT_KEPT = ("out", "force", "progress", "command", "scheduler")
PYTHON = "{}.{}".format(*sys.version_info)


class Archive:
    """Use `loading`, then `take` before the runs, since files get edited meanwhile, then `save`."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._given, self._packer, self._originals = arguments, Packer(), Originals()
        kept = {key: value for key, value in arguments.items() if key not in _NOT_KEPT}
        self._arguments = {key: self._packer.encode(value) for key, value in kept.items()}
        self._files: dict[str, bytes] = {}
        self._notes, self._has_data = list[str](), False

    def loading(self) -> AbstractContextManager[None]:
        """For while the arguments become objects."""
        runs_users_code = any(map(names_user_code, self._packer.texts))
        return self._originals.adding_what_is_read() if runs_users_code else nullcontext()

    def take(self, code: Any, problems: list[Problem], assigned: bytes) -> None:
        """`code` holds the solvers and metrics, and `assigned` the globals set at run time."""
        originals, packer = self._originals, self._packer
        names = filter(names_user_code, (text.partition("[")[0].strip() for text in packer.texts))
        locations = {name.rpartition(":")[0] for name in names}
        scripts = {name for name in locations if name.endswith(".py")}
        modules = {name for name in locations - scripts if name.replace(".", "").isidentifier()}
        reach = Reach([code, problems])
        originals.add_modules(reach.sources | dependencies(modules)[0])
        # An object that is kept whole has no more need of the files that it came from.
        whole = {it.name for it in packer.objects if isinstance(it, Problem)}
        read = (files_of(dict(it.options)) for it in problems if it.name not in whole)
        for file in (named := {*map(Path, scripts), *chain(*read)}):
            originals.add(file)
        spellings = {
            text: str(originals.absolute(file))
            for file in [*named, *originals.code, *originals.data]
            for text in (str(file), f"~/{os.path.relpath(file, Path.home())}")
            if file.is_absolute() and any(text in given for given in packer.texts)
        }
        if globals_set := pickle.loads(assigned):
            self._arguments["globals"] = packer.encode(tuple(globals_set), _listed(globals_set))
        obstacle, compiled = "", False
        try:
            compiled = self._pack(problems)
        except (InputError, TypeError, pickle.PicklingError) as error:
            obstacle, packer.arrays = str(error), {}
            self._notes = [f"This study cannot be kept for `stepbench reproduce`: {error}."]
        environment = reach.environment() if reach.is_foreign else {}
        self._study = StoredStudy(
            command=self._given["command"],
            arguments=self._arguments,
            problems=[problem.name for problem in problems],
            obstacle=obstacle,
            bytecode=PYTHON * compiled,
            arrays=sorted(packer.arrays),
            working_folder="",
            results_folder="",
            # A password can be guessed from its digest.
            environment={
                name: "" if is_secret(name, text) else value_fingerprint(text)
                for name, text in environment.items()
            },
            spellings=spellings,
        )

    def _pack(self, problems: list[Problem]) -> bool:
        """Pickle the objects that may be kept. Returns whether they hold bytecode."""
        packer, originals = self._packer, self._originals
        start = self._given["start"]
        starts = [start, *(start if isinstance(start, tuple | list) else ())]
        starts += [it.first_point for it in problems if hasattr(it, "first_point")]
        compiled, left_out = defaultdict[str, set[int]](set), []
        for at, found in enumerate(Survey(it, packer.secrets, starts) for it in packer.objects):
            if found.data and not self._given["keep_data"]:
                packer.objects[at] = None
                left_out.append(f"{packer.names[at]} ({found.data})")
                continue
            self._has_data |= bool(found.data)
            for file, lines in found.compiled.items():
                compiled[file] |= lines
        if left_out:
            self._notes.append(
                f"Data in memory stays private, so `stepbench reproduce` cannot run "
                f"{', '.join(left_out)}. keep_data=True puts that data in the folder."
            )
        originals.add_compiled(compiled)
        for source in [*originals.code.values(), *originals.excerpts.values()]:
            packer.secrets.note_source(source)
        self._files |= {OBJECTS: packer.pickled()} if packer.objects else {}
        return bool(compiled)

    def save(self, writer: Writer, runs: pa.Table) -> None:
        """Add what the runs were seen to use, and write it all."""
        originals, libraries = self._originals, dict[str, str]()
        for text in runs["versions"].unique().to_pylist():
            libraries |= json.loads(text)
        for text in runs["dependencies"].unique().to_pylist():
            for key, digest in json.loads(text or "{}").items():
                if (used := Dependency.parse(key)).kind == Kind.FILE and digest != ABSENT:
                    originals.add(used.name)
        top = os.path.commonpath([file.parent for file in originals.code] or [originals.folder])
        names = {file: str(file.relative_to(top)) for file in sorted(originals.code)}
        sources = {names[at]: text for at, text in originals.code.items()} | originals.excerpts
        secrets = self._packer.secrets
        for text in sources.values():
            secrets.note_source(text)
        files = self._files | {f"{CODE}/{k}": secrets.out_of_source(v) for k, v in sources.items()}
        # Above the working folder, only the names of packages matter.
        above = [at for at in originals.search_path if at in originals.folder.parents]
        inner = partial(os.path.relpath, start=min([originals.folder, *above]))
        study = replace(
            self._study,
            working_folder=inner(originals.folder),
            results_folder=inner(originals.absolute(self._given["out"])),
            code={inner(file): name for file, name in names.items()},
            secrets=sorted(secrets.withheld),
            search_path=list(map(inner, originals.search_path)),
            data={inner(file): digest for file, digest in sorted(originals.data.items())},
            spellings={text: inner(file) for text, file in self._study.spellings.items()},
            libraries=libraries,
            runs=runs["id"].to_pylist(),
        )
        # Named by its content, so that a study which only reuses runs takes no more room.
        content = [study.encoded(), *(files[name] for name in sorted(files) if name != OBJECTS)]
        name = hashlib.sha256(b"".join(content)).hexdigest()[:12]
        if not Path(self._given["out"], STUDIES, name).exists():
            self._tell(list(sources), study.secrets)
        for array, saved in self._packer.arrays.items():
            writer.add_file(f"{ARRAYS}/{array}", saved)
        # The record goes last: without it, the rest is not read.
        files[RECORD] = replace(study, name=name, date=datetime.now(UTC).isoformat()).encoded()
        for file, saved in files.items():
            writer.add_file(f"{STUDIES}/{name}/{file}", saved)

    def _tell(self, sources: list[str], secrets: list[str]) -> None:
        """What whoever gets the folder gets."""
        kept = [name.removesuffix(".txt") for name in sources]
        kept += ["your start"] * (self._given["start"] is not None)
        kept += ["your data in memory"] * self._has_data
        less = f", without the value of {', '.join(secrets)}" if secrets else ""
        said = f"For `stepbench reproduce`, {self._given['out']} keeps {', '.join(kept)}{less}."
        for line in [said] * bool(kept) + self._notes:
            print(line, file=sys.stderr)


def _listed(assigned: list[tuple[Any, Any]]) -> str:
    return ", ".join(".".join(filter(None, place)) for place, _ in assigned)
