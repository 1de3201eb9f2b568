"""Keep users' names as text in each format."""

import re
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# An underscore inside a word is no markup, and names read better without the backslash.
_MARKDOWN = re.compile(r"[\\`*<>|&~$]|(?<=\])\(|(?<![^\W_])_|_(?![^\W_])")
# Pandoc's rule, by which "$5 or $6" is none, less the signs that would break a table.
_FORMULA = r"\$(?!\s)[^$%#&]*[^$%#&\s\\]\$(?!\d)"
_REFERENCE = r"[~ ]?\\(?:cite[pt]?|(?:eq|[cC]|auto)?ref)\{[\w:./+, -]+\}"
_MARKUP = re.compile(f"({_FORMULA}|{_REFERENCE})")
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
    "\N{EN DASH}": r"\textendash{}",
    "\N{EM DASH}": r"\textemdash{}",
    "\N{LEFT SINGLE QUOTATION MARK}": r"\textquoteleft{}",
    "\N{RIGHT SINGLE QUOTATION MARK}": r"\textquoteright{}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{SCRIPT SMALL L}": r"$\ell$",
    "°": r"$^\circ$",
    **{sign: f"$^{at}$" for at, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{sign: f"$_{at}$" for at, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
_LETTERS = "l L o O ss ae AE oe OE"
_LATEX |= {it: f"\\{name}{{}}" for it, name in zip("łŁøØßæÆœŒ", _LETTERS.split(), strict=True)}
_SIGNS = "dagger pm leq geq neq approx infty to cdot ldots nabla mu"
_SIGNS += " Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_LATEX |= {
    it: f"$\\{name}$" for it, name in zip("†±≤≥≠≈∞→·…∇µΓΔΘΛΞΠΣΦΨΩ", _SIGNS.split(), strict=True)
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathrm{o} pi rho"
_GREEK += " varsigma sigma tau upsilon phi chi psi omega"
_LATEX |= {chr(0x3B1 + at): f"$\\{name}$" for at, name in enumerate(_GREEK.split())}
# The accents that LaTeX's default font encoding can set on a letter.
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvc", strict=True))


@lru_cache(maxsize=4096)  # a long table repeats its names and headings
def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def has_markup(label: str) -> bool:
    """Whether an author's label holds a formula between dollar signs, a citation or a reference."""
    return any(map(_is_markup, _MARKUP.split(label)[1::2]))


def without_references(label: str) -> str:
    """For a figure, which is set outside the paper and so cannot know their numbers."""
    return re.sub(_REFERENCE, "", label)


def _is_markup(part: str) -> bool:
    return part.isascii() and part.count("{") == part.count("}")


def latex_label(label: str) -> str:
    """As `latex_text`, but markup stays as it is."""
    parts = _MARKUP.split(" ".join(label.split()))
    escaped = "".join(
        part if at % 2 and _is_markup(part) else latex_fragment(part)
        for at, part in enumerate(parts)
    )
    return line_start(escaped)


def line_start(escaped: str) -> str:
    """Braces keep the end of the line before from taking [ or * as its own."""
    return "{}" * escaped.startswith(("[", "*")) + escaped


def latex_fragment(text: str) -> str:
    """As `latex_text`, for a piece within a line, whose outer spaces count."""
    return latex_text(f".{text}.")[1:-1]


@lru_cache(maxsize=4096)
def latex_text(text: str) -> str:
    """Plain ASCII that pdflatex sets with no package. What it cannot set shows its code point."""
    escaped = "".join(map(_latex_character, " ".join(text.split())))
    return line_start(re.sub(r"(?<=-)(?=-)", "{}", escaped))  # no ligatures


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
