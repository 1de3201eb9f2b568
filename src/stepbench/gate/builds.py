"""Have asv build commits, and keep each in a folder of its own.

An asv environment holds one commit at a time. Moved out of it, two can run at once, on the same
libraries, each with its own numba cache.
"""

import hashlib
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from filelock import FileLock

from stepbench.core.errors import InputError
from stepbench.gate.probes import Failed, Launch

_KEPT_BUILDS = 8


class Builder:
    def __init__(self, config: Path) -> None:
        from asv import environment, repo, util
        from asv.config import Config
        from asv.console import log

        from stepbench.gate import asv_plugin

        log.enable()
        asv_plugin.setup()
        self._plugin = asv_plugin
        self._errors = (util.UserError, util.ProcessError, OSError, ValueError)
        self.folder = config.parent
        try:
            with self._asv():
                self._conf = conf = Config.load(str(config))
                self._repo = repo.get_repo(conf)
                found = list(environment.get_environments(conf, None))
        except (Failed, TypeError, AttributeError) as failure:  # asv checks no value's type
            raise InputError(f"{config.name}: {failure}") from None
        if not found or not found[0].can_install_project():
            raise InputError(
                f"nothing was measured: {config.name} gives no environment that can build a "
                f"commit here. {' '.join(self._log.getvalue().split())}"
            )
        self._env: Any = found[0]
        self.suite = (self.folder / conf.benchmark_dir).resolve()
        source = Path(conf.repo, conf.repo_subdir)
        names = () if conf.build_command == [] else ("pyproject.toml", "setup.py")
        #: A commit with none of these is no package yet. Empty if commits are not built.
        self.build_files = [(self.folder / source / name).resolve() for name in names]
        self._home: Path = self.folder / conf.env_dir / self._env.dir_name
        self._has_installed = False

    def lock(self) -> FileLock:
        """Held while the environment is in use. Git is told to ignore the environments."""
        self._home.parent.mkdir(parents=True, exist_ok=True)
        if not (ignored := self._home.parent / ".gitignore").exists():
            ignored.write_text("*\n")
        return FileLock(self._home.with_suffix(".lock"))

    def has_environment(self) -> bool:
        return (self._home / "asv-env-info.json").exists()  # which asv writes last

    def create_environment(self) -> None:
        with self._asv():
            self._env.create()

    def recipe(self) -> str:
        """A digest of how commits are built, and of what is installed beside them."""
        conf = self._conf
        with self._asv():
            needs = [file.read_bytes() for file in self._plugin.requirement_files(conf)]
        recipe = [self._env.name, conf.repo_subdir, conf.build_command, conf.install_command, needs]
        return hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]

    def build(self, commit: str) -> Launch:
        """Build the commit, unless that is done already. Git pins follow the latest build."""
        conf, place = self._conf, self._home / "gate" / f"{commit}-{self.recipe()}"
        with self._asv():
            if (place / "complete").exists():
                self._plugin.follow_pins(self._env, conf, place / "site")
            else:
                shutil.rmtree(place, ignore_errors=True)
                self._install(commit, place)
        (place / "complete").touch()
        place.touch()
        by_age = sorted(place.parent.iterdir(), key=lambda path: path.stat().st_mtime)
        for old in by_age[:-_KEPT_BUILDS]:
            shutil.rmtree(old)
        python, variables = self._env.find_executable("python"), self._variables(commit, place)
        timeout = conf.default_benchmark_timeout
        return Launch(python, variables, self.suite, place / "project", timeout)

    def vacate(self) -> None:
        """Uninstall the project, or a module that one commit lacks would come from another."""
        if commit := self._env.installed_commit_hash:
            with self._asv():
                (self._home / "asv-install-status.json").unlink()
                for wheel in self._wheels(commit):
                    self._pip("uninstall", "--yes", wheel)

    def _install(self, commit: str, place: Path) -> None:
        (self._home / "asv-install-status.json").unlink(missing_ok=True)  # or asv would skip it
        if self._has_installed and _installs_alike(self._conf):  # pip would take seconds to see it
            self._env.checkout_project(self._repo, commit)
        else:
            self._env.install_project(self._conf, self._repo, commit)
            self._has_installed = True
        shutil.copytree(
            self._home / "project",
            place / "project",
            symlinks=True,
            ignore=shutil.ignore_patterns(".git"),
        )
        if wheels := self._wheels(commit):
            self._pip("install", "--no-deps", "--no-compile", "--target", place / "site", *wheels)
        elif self._conf.build_command != []:
            raise Failed("the build command left no wheel in {build_cache_dir}")

    def _wheels(self, commit: str) -> list[Path]:
        return list(self._home.glob(f"asv-build-cache/{commit}/*.whl"))

    def _pip(self, *arguments: str | Path) -> None:
        self._env.run_executable("python", ["-m", "pip", *map(str, arguments)], cwd=self._home)

    def _variables(self, commit: str, place: Path) -> dict[str, str]:
        """What asv would set, with the commit's folder standing in for the environment's."""
        paths = filter(None, [str(place / "site"), os.environ.get("ASV_PYTHONPATH")])
        return {
            **os.environ,
            **self._env.env_vars,
            "ASV": "true",
            "ASV_COMMIT": commit,
            "ASV_CONF_DIR": str(self.folder),
            "ASV_ENV_DIR": str(place),
            "PATH": os.pathsep.join([str(self._home / "bin"), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONHASHSEED": "0",
        }

    @contextmanager
    def _asv(self) -> Iterator[None]:
        """asv reads paths from the current folder, and logs where our report goes."""
        self._log = io.StringIO()
        try:
            with chdir(self.folder), redirect_stdout(self._log):
                yield
        except self._errors as error:
            output = f"{getattr(error, 'stdout', '')}{getattr(error, 'stderr', '') or ''}"
            raise Failed(" ".join(str(error).split()), output.strip()) from None


def _installs_alike(conf: Any) -> bool:
    """Whether nothing is built, and the install command has no variable that names a commit's."""
    variables = set(re.findall(r"{(\w+)}", str(conf.install_command)))
    return conf.build_command == [] and bool(variables) and variables <= {"env_dir", "conf_dir"}
