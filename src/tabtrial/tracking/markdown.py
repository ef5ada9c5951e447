"""The Markdown of the descriptions in MLflow's UI. Importing this does not import MLflow."""

import re
from collections.abc import Iterable

# The size of the registry's columns for descriptions.
MOST_DESCRIPTION_CHARACTERS = 5000
# Anyone may edit a description. This line shows only in the editor, and parts tabtrial's text from theirs.
DIVIDER = "<!-- tabtrial rewrites what is above this line, and keeps what is below. -->"
# With less room than this above long notes, nothing useful could be said.
FEWEST_OWN_CHARACTERS = 80
# MLflow renders GitHub's flavour, in which bare addresses, @names and :emoji: are markup too.
_MARKUP = re.compile(
    r"""
    [<>&\[\]`*\\|~#@]
    | (?<![^\W_])_ | _(?![^\W_])  # An underscore, unless it is inside a word.
    | :(?=\S)
    | (?<=www)\. | \.(?=\.)
    | ^[-+=] | (?<=\d)\.(?=\s)    # What could begin a list.
    """,
    re.VERBOSE | re.IGNORECASE,
)


def escaped(text: object) -> str:
    """Text on one line, which shows as it is written."""
    line = " ".join(str(text).replace("\0", " ").split())
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", line)


def link(text: object, address: str) -> str:
    """A link, whose `text` is escaped."""
    return f"[{escaped(text)}]({address})"


def paragraphs(*parts: str) -> str:
    """Those of the parts that are not empty, one below the other."""
    return "\n\n".join(filter(None, parts))


def bullets(lines: Iterable[str]) -> str:
    """A list of lines that are Markdown already."""
    return "\n".join(f"- {line}" for line in lines)


def rewritten(description: str | None, own: str) -> str:
    """A description with `own` in place of tabtrial's earlier text. The rest is kept whole; `own` is cut to fit."""
    description = description or ""
    # Without the divider, all of it is someone else's.
    notes = description.split(DIVIDER, 1)[-1].strip()
    ending = f"\n\n{paragraphs(DIVIDER, notes)}"
    room = MOST_DESCRIPTION_CHARACTERS - len(ending)
    if room < min(len(own), FEWEST_OWN_CHARACTERS):
        return description
    return cut(own, room) + ending


def cut(text: str, longest: int) -> str:
    """At most so many characters. A text that is too long ends after a whole word, so no escape is split."""
    if len(text) <= longest:
        return text
    return text[: longest - 1].rpartition(" ")[0] + " …"
