"""How wide text is, and where it breaks.

Only a browser can measure text. These widths are those of Arial or of DejaVu Sans, whichever is wider, so a label that
fits here also fits in the font that stands in for Arial on a machine without it.
"""

import html
import re
import unicodedata
from functools import lru_cache

FONT_FAMILY = "Arial, Helvetica, sans-serif"
# In pixels. At the width of a journal's column, this prints as 7 points.
FONT_SIZE = 13
LINE_HEIGHT = 16
# From the top of a line to where its letters stand.
BASELINE = 12.5
BOLD_WIDENING = 1.18

# In ems, rounded up.
_LETTERS_BY_WIDTH = {
    0.32: "'ijlI ,.",
    0.42: "/:;\\|f-()[]t!r",
    0.56: '"*_`sz?cJL',
    0.64: "FkvxyTaoebdghnpqu$0123456789{}",
    0.73: "ABCEKPRSUVXYZ",
    0.84: "DGHNOQ&w#+<=>^~−±",
    1.02: "MWm%@",
}
_WIDTHS = {letter: width for width, letters in _LETTERS_BY_WIDTH.items() for letter in letters}
# Of the small letters of other alphabets, of Chinese, Japanese and Korean, and of all else, such as emoji.
OTHER_SMALL_WIDTH = 0.95
IDEOGRAPH_WIDTH = 1.02
WIDEST = 1.4

# After a space, an underscore, a slash, or a hyphen that is no minus sign.
_BREAKS = re.compile(r"(?<=[ _/])|(?<=\w-)")
# XML cannot hold these characters, even escaped.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
# The trials of a search repeat the same few labels.
N_REMEMBERED = 4096


def escaped(text: object) -> str:
    """Text that is safe inside SVG."""
    return html.escape(_UNPRINTABLE.sub(" ", str(text)))


@lru_cache(N_REMEMBERED)
def _ems(letter: str) -> float:
    # An accent adds no width.
    plain = unicodedata.normalize("NFD", letter)[0]
    if plain in _WIDTHS:
        return _WIDTHS[plain]
    category = unicodedata.category(letter)
    if category == "Mn":
        return 0
    if category == "Ll":
        return OTHER_SMALL_WIDTH
    if category == "Lo" and unicodedata.east_asian_width(letter) == "W":
        return IDEOGRAPH_WIDTH
    return WIDEST


@lru_cache(N_REMEMBERED)
def width_of(text: str, is_bold: bool = False) -> float:
    """The most pixels that one line of text may take."""
    return sum(map(_ems, text)) * FONT_SIZE * (BOLD_WIDENING if is_bold else 1)


@lru_cache(N_REMEMBERED)
def wrapped(text: str, room: float, is_bold: bool = False) -> tuple[str, ...]:
    """The whole text, in lines of at most `room` pixels. Only a word that is too long for a line is split."""
    lines = [""]
    for word in _BREAKS.split(text):
        pieces = [word] if width_of(word, is_bold) <= room else list(word)
        for piece in pieces:
            if lines[-1] and width_of(lines[-1] + piece, is_bold) > room:
                lines.append("")
            lines[-1] += piece
    return tuple(lines) if text else ()


def text_element(x: float, top: float, lines: tuple[str, ...], anchor: str = "start", extra: str = "") -> str:
    """One SVG element for all the lines, so that a label can be selected and edited as a whole."""
    if not lines:
        return ""
    first, *others = map(escaped, lines)
    further = "".join(f'<tspan x="{x:.1f}" dy="{LINE_HEIGHT}">{line}</tspan>' for line in others)
    return f'<text x="{x:.1f}" y="{top + BASELINE:.1f}" text-anchor="{anchor}" {extra}>{first}{further}</text>'
