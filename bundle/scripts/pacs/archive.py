"""What a PACS offers by either protocol, and the ways in which it fails."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import count
from time import sleep
from typing import NamedTuple

from pydicom import Dataset

from ..errors import UserError

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60
UNIQUE_KEYS = {"STUDY": "StudyInstanceUID", "SERIES": "SeriesInstanceUID", "IMAGE": "SOPInstanceUID"}
_LONGEST_WAIT_SECONDS = 30
_OUT_OF_RESOURCES, _DUPLICATE = 0xA7, 0x0111


class OutageError(UserError):
    """The PACS is down, busy or full, so the same request may succeed later."""


class DeniedError(UserError):
    """The PACS answers, but will have nothing to do with us until a setting changes."""


class RefusalError(UserError):
    """The PACS will not store, find or hand over this one thing. Others may still go."""


class TooManyError(RefusalError):
    """The PACS says that it has cut its list of matches short."""

    def __init__(self, matches: list[Dataset]) -> None:
        super().__init__(f"the PACS lists only the first {len(matches)} matches")
        self.matches = matches


class Instance(NamedTuple):
    """The UIDs that name one object in a PACS."""

    study: str
    series: str
    sop: str


class Archive(ABC):
    """A PACS. Any request may raise `OutageError`, `DeniedError` or `RefusalError`.

    Attributes:
        address: As the user gave it. It holds no credentials.
    """

    address: str

    @abstractmethod
    def find(self, level: str, **keys: str) -> list[Dataset]:
        """Return the matches at a level of `UNIQUE_KEYS`. An empty key only asks for its value."""

    @abstractmethod
    def fetch(self, instance: Instance) -> None:
        """Have an object put in the inbox that this archive was opened with."""

    @abstractmethod
    def store(self, document: Dataset) -> None:
        """Return once the PACS has an object."""

    @abstractmethod
    def close(self) -> None:
        """Hang up. The next request connects again."""


def check_stored(status: int, comment: str = "") -> None:
    """Raise unless a status of C-STORE or STOW says that the PACS has the object (PS3.4 B.2.3)."""
    words = f"status 0x{status:04X}" + (f", {comment}" if comment else "")
    if status >> 8 == _OUT_OF_RESOURCES:
        raise OutageError(f"it is out of resources ({words})")
    if status not in (0, _DUPLICATE) and status >> 12 != 0xB:
        raise RefusalError(words)


def back_off() -> Iterator[float]:
    """Yield the seconds to wait after each of a run of failures."""
    return (min(2**failures, _LONGEST_WAIT_SECONDS) for failures in count())


def retry(work: Callable[[], None], archive: Archive, *, progress: Callable[[], int], seconds: float) -> None:
    """Start resumable work again after each outage, until that long has been waited without `progress`."""
    done = None
    while True:
        try:
            return work()
        except OutageError as outage:
            if done != progress():
                done, left, waits = progress(), seconds, back_off()
            if left <= 0:
                message = f"{archive.address} is out of service: {outage}. The same command goes on later."
                raise OutageError(message) from outage
            left -= (wait := min(next(waits), left))
            logger.warning("%s is out of service: %s. Trying again in %g s.", archive.address, outage, wait)
        finally:
            archive.close()
        sleep(wait)
