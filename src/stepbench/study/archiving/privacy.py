"""Folders get shared, so secrets and the user's own paths are left out of them."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_SURE_NAME = re.compile(r"secrets?(?![a-z])|passw|passphrase|(api|access)_?(key|token)", re.I)
# These also name harmless things, as in `batch_key` and `PAD_TOKEN`, so the value decides.
_LIKELY_NAME = re.compile(r"(key|token|pass|pwd|auth|authorization|credentials?)$", re.I)
# Short texts, words, numbers, paths and names of files.
_HARMLESS = re.compile(r".{0,7}|[a-z_]+|[-+\d.,e ]+|[/~.].*|[\w/.-]+\.[a-z]\w{0,6}", re.S)
_NO_SECRET = re.compile(r".{0,3}|true|false|none|[/~.][\w/. -]*", re.I)
_LOGIN = re.compile(r"://[^\s/:@]+:([^\s/@{}]{4,})@")
_GAP = re.compile(r"<withheld (\w+)>")


def is_secret(name: str, value: str) -> bool:
    if _NO_SECRET.fullmatch(value):
        return False
    if _SURE_NAME.search(name):
        return True
    is_odd = not _HARMLESS.fullmatch(value) and (name.isupper() or not value.isidentifier())
    is_random = len(value) >= 16 and value.isalnum() and not value.isalpha()
    return bool(_LIKELY_NAME.search(name)) and (is_odd or is_random or os.getenv(name) == value)


class Secrets:
    """Texts to leave out, known by the names that hold them. `withheld` has those that were."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self.withheld: set[str] = set()
        for name, value in os.environ.items():
            self.note(name, value)
        self._environment = {
            value: name
            for name, value in os.environ.items()
            if name.isidentifier() and not _HARMLESS.fullmatch(value)
        }

    def note(self, name: Any, value: Any) -> None:
        if isinstance(name, str) and isinstance(value, str):
            found = [value] if is_secret(name, value) else _LOGIN.findall(value)
            for text in found:
                self._names.setdefault(text, re.sub(r"\W", "_", name))

    def note_source(self, source: bytes) -> None:
        with suppress(SyntaxError, ValueError):  # then nothing in it has run
            for name, value in _named_values(ast.parse(source)):
                if isinstance(value, ast.Constant):
                    self.note(name, value.value)

    def out_of_value(self, text: str) -> str:
        """A text in memory, into which any environment variable may have been read."""
        for secret, name in _longest_first(self._environment | self._names):
            # A short word may well be part of an unrelated one.
            if secret == text or (secret in text and not _HARMLESS.fullmatch(secret)):
                text = self._replaced(text, re.escape(secret), name)
            text = self._replaced(text, f"(?<=:){re.escape(secret)}(?=@)", name)
        return text

    def out_of_source(self, source: bytes) -> bytes:
        text = self.out_of_text(source.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def out_of_text(self, text: str) -> str:
        for secret, name in _longest_first(self._names):
            ends = "(?<=['\":]){}(?=['\"@])" if _HARMLESS.fullmatch(secret) else "{}"
            text = self._replaced(text, ends.format(re.escape(secret)), name)
        return text

    def _replaced(self, text: str, pattern: str, name: str) -> str:
        text, count = re.subn(pattern, f"<withheld {name}>", text)
        self.withheld |= {name} if count else set()
        return text


def refilled(text: str) -> str:
    """With what this process's environment has in place of the secrets."""
    return _GAP.sub(lambda gap: os.environ.get(gap[1], gap[0]), text)


def without_own_paths(text: str) -> str:
    """Paths as seen from the current folder, or else from home."""
    with suppress(OSError):  # a solver may have deleted the current folder
        for folder, short in [(Path.cwd(), ""), (Path.home(), "~/")]:
            text = re.sub(rf"(?<![\w./~:-]){re.escape(str(folder))}/", short, text)
    return text


def shareable(message: str) -> str:
    """An error may quote a token of the environment, or a URL with a password."""
    if not message:
        return message
    (secrets := Secrets()).note("login", message)
    return without_own_paths(secrets.out_of_text(message))


def _longest_first(names: dict[str, str]) -> list[tuple[str, str]]:
    return sorted(names.items(), key=lambda item: -len(item[0]))


def _named_values(tree: ast.AST) -> Iterator[tuple[Any, ast.expr | None]]:
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
                yield "".join(re.findall(r"\w+", ast.unparse(target))[-1:]), node.value
            case ast.keyword():
                yield node.arg, node.value
            case ast.Dict():
                keys = (getattr(key, "value", None) for key in node.keys)
                yield from zip(keys, node.values, strict=True)
            case ast.arguments():
                named = reversed([*node.posonlyargs, *node.args])
                yield from zip((it.arg for it in named), reversed(node.defaults), strict=False)
                yield from zip((it.arg for it in node.kwonlyargs), node.kw_defaults, strict=True)
            case ast.Call(args=[ast.Constant(value=name), default]):  # as in `getenv`
                yield name, default
            case ast.Constant():
                yield "login", node
