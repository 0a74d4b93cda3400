"""Text in figures: regcli's symbols as mathematics, users' text as typed, and fonts for other scripts."""

import re
import warnings
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font
from matplotlib.textpath import text_to_path

# Brackets a symbol until it is drawn. Users' text has no control characters, so it is never taken for one.
MARK = "\x1a"
SYMBOL = re.compile(r"(?<!\\)\$(\w)_(?:\\mathrm)?\{(\w+)\}\$")  # as `typeset` writes one
# A line is not broken within a symbol and its argument, "N = 30", "1.2 ± 0.1" or "95 %".
WORD = re.compile(r"(?:\\\$|\$[^$]*\$(?:\([^()$]*\))?| [=±] | %|\S)+")
MISSING = "no installed font has all the letters of the labels, so some are drawn as boxes"


def maths(text: str) -> str:
    """Mark the symbols in regcli's own words, such as E_out, Q_f and H10, to be set as mathematics."""
    return re.sub(rf"(?<!{MARK})\b([EQd]_[a-z]+|[Hw]\d+)\b", rf"{MARK}\1{MARK}", text)


def in_common(lists: list[str]) -> list[str]:
    """Return the items that all of these comma-separated lists have."""
    items = [text.split(", ") for text in lists]
    return [item for item in items[0] if all(item in each for each in items)]


def typeset(text: str, font: FontProperties) -> str:
    """Turn the marked symbols of a text into mathtext, and keep the rest of it as typed.

    The font gains whichever installed families the text needs. Mathtext cannot use those, so the symbols
    of such a text stay plain.
    """
    pieces = text.replace("$", r"\$").split(MARK)
    if add_fonts(font, text):
        return "".join(pieces)
    pieces[1::2] = [rf"${symbol[0]}_\mathrm{{{symbol[1:].lstrip('_')}}}$" for symbol in pieces[1::2]]
    return "".join(pieces).replace(r"Q_\mathrm{f}$", "Q_{f}$")


def add_fonts(font: FontProperties, text: str) -> bool:
    """Add to a font the installed families that have the letters it lacks, and say whether it lacked any."""
    lacking = {each for each in text if each > "~" and not get_font(findfont(font)).get_char_index(ord(each))}
    families = list(map(_family_with, sorted(lacking)))
    if None in families:
        warnings.warn(f"{MISSING}; install a font for that script", stacklevel=2)
    font.set_family(list(dict.fromkeys([*font.get_family(), *filter(None, families)])))
    return bool(lacking)


@cache
def _installed() -> list[str]:
    """List font files afresh, since matplotlib's own list misses those installed after its first run."""
    others = sorted(findSystemFonts(), key=lambda path: ("Regular" not in path, path))
    return [findfont("DejaVu Sans"), *others]


@cache
def _family_with(letter: str) -> str | None:
    for path in _installed():
        try:
            face = get_font(path)
            if face.scalable and face.get_char_index(ord(letter)):
                fontManager.addfont(path)
                return face.family_name
        except (OSError, RuntimeError):  # a file that FreeType cannot read
            continue
    return None


def width_of(text: str, font: FontProperties) -> float:
    """Return the width of a text in points. Symbols count as plain letters, since mathtext is slow."""
    lines = SYMBOL.sub(r"\1\2", text).split("\n")
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)


def wrap(text: str, room: float, font: FontProperties, most: int = 4) -> str:
    """Break text into lines no wider than `room` points, ending with an ellipsis after `most` of them.

    matplotlib's own wrapping fills the whole figure, breaks formulas, and needs spaces to break at.
    """
    lines: list[str] = []
    for paragraph in text.split("\n"):
        if not paragraph or width_of(paragraph, font) <= room:
            lines.append(paragraph)
            continue
        words = WORD.findall(paragraph)
        lines.append("")
        while words and len(lines) <= most:
            longer = f"{lines[-1]} {words[0]}".lstrip()
            width = width_of(longer, font)
            unbreakable = not lines[-1] and ("$" in longer or len(longer) < 3)
            if width <= room or unbreakable:
                lines[-1] = longer
                del words[0]
            elif lines[-1]:
                lines.append("")
            else:  # One word is too wide, as in a script without spaces.
                cut = max(1, int(len(longer) * room / width) - 1)
                words[:1] = longer[:cut], longer[cut:]
    return "\n".join(lines[:most]) + ("…" if len(lines) > most else "")
