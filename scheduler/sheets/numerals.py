"""Numbers as they are written with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Iterable

from scheduler.problems import refuse

SIGNS = str.maketrans("\u2212\u2013\u202f\u2009\xa0\u2019", "--''''")
EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
PLAIN = re.compile(r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,'])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
MOST_DIGITS = 400


def numeral(text: str, is_decimal: Callable[[str], bool | None]) -> str | None:
    """A number as Python writes it, or None. `is_decimal` is asked about the mark in 1,000."""
    if len(text) > MOST_DIGITS:
        return None
    if not text.isascii():
        text = text.translate(SIGNS)
    if either := EITHER.fullmatch(text):
        decimal, whole = text.replace(",", "."), text.replace(either[1], "")
        if (answer := is_decimal(either[1])) is None:
            message = (
                f"{text!r} can mean {float(decimal):g} or {whole}, and the table does not show "
                f"whether {either[1]!r} marks decimals or thousands. Write {text}0 or {whole}."
            )
            raise refuse("", message, "ambiguous")
        return decimal if answer else whole
    if PLAIN.fullmatch(text):
        return text.replace(",", ".")
    if grouped := GROUPED.fullmatch(text):
        return text.replace(grouped[1], "").replace(",", ".")
    return None


def decimal_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks that these cells show beyond doubt."""
    marks: set[str] = set()
    for text in {each.translate(SIGNS) for each in cells if isinstance(each, str)}:
        if EITHER.fullmatch(text):
            continue
        grouped = GROUPED.fullmatch(text)
        if grouped and grouped[1] != "'":
            marks |= {".", ","} - {grouped[1]}
        elif grouped or PLAIN.fullmatch(text):
            marks |= {".", ","} & set(text)
    return marks
