"""What a named option is, and the kinds of value that one may take."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ..errors import UserError

MIN_SIDE_PX = 32


@dataclass(frozen=True)
class Option:
    """A config id that is documented, and checked wherever its value comes from."""

    name: str
    expected: str
    convert: Callable[[str], Any]
    help: str

    def parse(self, value: object) -> Any:
        """Return the typed value, or raise `UserError`."""
        try:
            return None if value is None else self.convert(str(value))
        except ValueError:
            raise UserError(f"--{self.name} needs {self.expected}, not {str(value)!r}.") from None


def matching(pattern: str, convert: Callable[[str], Any] = str) -> Callable[[str], Any]:
    """Accept only text that fits a regular expression."""

    def check(text: str) -> Any:
        if not re.fullmatch(pattern, text):
            raise ValueError(text)
        return convert(text)

    return check


def number(kind: Callable[[str], float], above: float, up_to: float = math.inf) -> Callable[[str], float]:
    """Accept a finite number within limits."""

    def check(text: str) -> float:
        value = kind(text)
        if not (above < value <= up_to and math.isfinite(value)):
            raise ValueError(text)
        return value

    return check


def size(text: str) -> list[int]:
    """Read one side, or rows and columns."""
    sides = [
        number(float, MIN_SIDE_PX - 1)(side.strip(" '\"")) for side in re.split("[,x]", text.strip("[]()"))
    ]
    if len(sides) > 2 or not all(side.is_integer() for side in sides):
        raise ValueError(text)
    return [int(sides[0]), int(sides[-1])]


def several(convert: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """Read `a,b` or a list. Repeats count once."""
    return lambda text: list(
        dict.fromkeys(convert(item.strip(" '\"")) for item in text.strip("[]()").split(","))
    )


def days(text: str) -> tuple[date | None, date | None]:
    """Read a day or a range of days, either end of which may be open. A day is 20240131 or 2024-01-31."""
    day = r"(\d{8}|\d{4}-\d\d-\d\d)?"
    match = re.fullmatch(rf"{day}(-|\.\.)?{day}", text)
    if not match or not (match[1] or match[3]):
        raise ValueError(text)
    first, last = (own and date.fromisoformat(own) for own in match.group(1, 3 if match[2] else 1))
    if (first and last and first > last) or (match[3] and not match[2]):
        raise ValueError(text)
    return first or None, last or None


def regex(text: str) -> str:
    """Accept a regular expression."""
    try:
        return re.compile(text).pattern
    except re.error:
        raise ValueError(text) from None


TEXT = ("a value", matching(".+"))
PATH = ("a path", matching(".+", lambda text: Path(text).expanduser()))
COUNT = ("a whole number of 1 or more", number(int, 0))
POSITIVE = ("a number above 0", number(float, 0))
SWITCH = ("true or false", matching("(?i)true|false", lambda text: text.lower() == "true"))
