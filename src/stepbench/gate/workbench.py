"""A repository's asv environment, in which commits are built and then measured."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stepbench.gate.builds import Builder
from stepbench.gate.comparison import Selection
from stepbench.gate.probes import Failed, Launch
from stepbench.gate.repository import Repository
from stepbench.gate.sides import Side, own_launch


class Workbench:
    """Checks the configuration when it is made, before anything is built."""

    def __init__(
        self, repository: Repository, selection: Selection, progress: Callable[[str], None]
    ) -> None:
        self.repository, self.selection, self.progress = repository, selection, progress
        self.builder = Builder(repository.config(Path.cwd()))

    @contextmanager
    def open(self) -> Iterator[None]:
        with self.builder.lock():
            if not self.builder.has_environment():
                self.progress("preparing asv's environment, which takes minutes the first time")
            self.builder.create_environment()
            yield

    def build(self, role: str, commit: str) -> Launch:
        self.progress(f"building the {role}, {commit[:10]}")
        try:
            return self.builder.build(commit)
        except Failed as failure:
            message = f"the {role} does not build{self.repository.shallow_hint()}"
            raise Failed(message, f"{failure}\n{failure.detail}") from None

    def side(self, launch: Launch) -> closing[Side]:
        """Call it once both commits are built."""
        self.builder.vacate()
        side = Side(launch, own_launch(launch, self.repository.root))
        side.today.start()
        return closing(side)
