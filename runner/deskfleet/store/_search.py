"""Text search that finds the same on SQLite and PostgreSQL, where LIKE folds only ASCII."""

import re
import unicodedata

from sqlalchemy import ColumnElement, false, or_

from deskfleet.store._tables import runs, tasks


def search_text(*texts: str) -> str:
    """Texts as `tasks.search` holds them: a line each, without case, accents or extra spaces."""
    lines = "\n".join(" ".join(text.split()) for text in texts)
    if lines.isascii():
        return lines.lower()
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", lines).casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def mentions(words: str, *, cells: bool) -> ColumnElement[bool]:
    """The run's id, task or reason holds these words or, with `cells`, one of its rows does.

    The query must join `runs` and `tasks`.
    """
    words = unicodedata.normalize("NFC", " ".join(words.split()))
    in_cells = tasks.c.search.contains(search_text(words), autoescape=True) if cells else false()
    texts = runs.c.id, runs.c.task, runs.c.reason
    if words.isascii():
        return or_(in_cells, *(text.icontains(words, autoescape=True) for text in texts))
    cases = (sorted({letter, letter.lower(), letter.upper()}) for letter in words)
    pattern = "".join(f"(?:{'|'.join(map(re.escape, each))})" for each in cases)
    return or_(in_cells, *(text.regexp_match(pattern) for text in texts))
