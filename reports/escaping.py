"""Keep users' names as text in each format."""

import re
import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# An underscore inside a word is no markup, and names read better without the backslash.
_MARKDOWN = re.compile(r"[\\`*<>|&~$]|(?<=\])\(|(?<![^\W_])_|_(?![^\W_])")
# Pandoc's rule, by which "$5 or $6" is none, less the signs that would break a table.
_FORMULA = re.compile(r"(\$(?!\s)[^$%#&]*[^$%#&\s\\]\$(?!\d))")
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "†": r"$\dagger$",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathrm{o} pi rho"
_GREEK += " varsigma sigma tau upsilon phi chi psi omega"
_LATEX |= {chr(0x3B1 + at): f"$\\{name}$" for at, name in enumerate(_GREEK.split())}
# The accents that LaTeX's default font encoding can set on a letter.
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def has_formula(label: str) -> bool:
    """Whether an author's label holds mathematics between dollar signs."""
    return any(map(_is_formula, _FORMULA.split(label)[1::2]))


def _is_formula(part: str) -> bool:
    return part.isascii() and part.count("{") == part.count("}")


def latex_label(label: str) -> str:
    """As `latex_text`, but formulas stay as they are."""
    parts = _FORMULA.split(" ".join(label.split()))
    escaped = "".join(
        part if at % 2 and _is_formula(part) else latex_fragment(part)
        for at, part in enumerate(parts)
    )
    return "{}" * escaped.startswith(("[", "*")) + escaped


def latex_fragment(text: str) -> str:
    """As `latex_text`, for a piece within a line, whose outer spaces count."""
    return latex_text(f".{text}.")[1:-1]


def latex_text(text: str) -> str:
    """Plain ASCII that pdflatex sets with no package. What it cannot set shows its code point."""
    escaped = "".join(map(_latex_character, " ".join(text.split())))
    # Braces stop ligatures, and keep the end of the line before from taking [ or * as its own.
    return re.sub(r"^(?=[\[*])|(?<=-)(?=-)", "{}", escaped)


def _latex_character(character: str) -> str:
    if character in _LATEX or " " <= character <= "~":
        return _LATEX.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    is_live = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_live else text


def spreadsheet_frame(frame: "pd.DataFrame") -> "pd.DataFrame":
    """`spreadsheet_text` on every name and cell that is text."""

    def safe(value: object) -> object:
        return spreadsheet_text(value) if isinstance(value, str) else value

    words = frame.select_dtypes(exclude="number").columns
    frame = frame.assign(**{name: frame[name].map(safe) for name in words})
    return frame.rename(index=safe, columns=safe)
