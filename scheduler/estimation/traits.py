"""From a task's method, parameters and features to the numbers and words that are learned from."""

import json
import re
import zlib
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from scheduler.estimation.runs import Traits

MOST_TRAITS = 64
LONGEST_TEXT = 60
MOST_WORDS = 200  # of a list or a line, that are searched for a number
MOST_SETTINGS = 8
LARGEST = 1e30
NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,3})?")

Trait = float | str
Parts = tuple[tuple[str, Trait], ...]  # by the ending that each adds to its name


def traits_of(method: str, params: Mapping[str, Any], features: Mapping[str, Any]) -> Traits:
    """A feature hides a parameter of the same name, and comes first if there are too many."""
    traits: dict[str, Trait] = {"method": _short(method.lower())} if method else {}
    for values in (features, params):
        for name, value in islice(values.items(), MOST_TRAITS):
            if isinstance(value, (int, float)):
                if abs(value) <= LARGEST:
                    traits.setdefault(name, float(value))
            elif value is not None:
                for ending, trait in _parts(value):
                    traits.setdefault(name + ending, trait)
    return traits if len(traits) <= MOST_TRAITS else dict(islice(traits.items(), MOST_TRAITS))


def _parts(value: Any) -> Parts:
    if isinstance(value, str):
        return _of_short_text(value) if len(value) <= 1000 else _of_text(value)
    if isinstance(value, list):
        words = [str(each).lower() for each in value]
        return (("", _short(" ".join(words))), *_of_words(words))
    return (("", _short(json.dumps(value, sort_keys=True).lower())),)


def _of_text(text: str) -> Parts:
    words = text.lower().split()
    if len(words) > 1:
        return (("", _short(" ".join(words))), *_of_words(words))
    if not words:
        return ()
    number = _number(words[0])
    return (("", _short(words[0]) if number is None else number), *_settings(words))


_of_short_text = lru_cache(maxsize=4096)(_of_text)


def _of_words(words: list[str]) -> Parts:
    numbers = [each for each in map(_number, words[:MOST_WORDS]) if each is not None]
    alone = [(" number", numbers[0])] if len(numbers) == 1 else []
    return ((" length", float(len(words))), *alone, *_settings(words))


def _settings(words: list[str]) -> Parts:
    """The numbers in words such as steps=1000."""
    pairs = (word.partition("=") for word in words[:MOST_WORDS] if "=" in word)
    numbers = ((f" {_short(name)}=", _number(value)) for name, _, value in pairs)
    return tuple((name, number) for name, number in numbers if number is not None)[:MOST_SETTINGS]


def _number(word: str) -> float | None:
    if len(word) <= LONGEST_TEXT and NUMBER.fullmatch(word) and abs(float(word)) <= LARGEST:
        return float(word)
    return None


def _short(text: str) -> str:
    if len(text) <= LONGEST_TEXT:
        return text
    return f"#{zlib.crc32(text.encode(errors='replace')):08x}"
