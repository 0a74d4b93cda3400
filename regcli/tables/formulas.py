"""Keeping text from being run as a formula by a spreadsheet, with a leading apostrophe."""

import re

# Apostrophes that are already there are skipped, so that `unguard` can tell ours from the user's.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?:[=@]|[+-](?!(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?\s*\Z)))")


def guard(text: str) -> str:
    """Return the text in a form that no spreadsheet evaluates. Signed numbers stay as they are."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
