"""Outcomes, flags and decisions by week, and the weeks that stand out from those before them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta

from scipy.stats import fisher_exact

from ..prediction.flags import FLAGS, OUTCOMES
from .index import Index
from .records import ScanRecord

COUNTS = ("scans", *OUTCOMES, "flagged", *FLAGS, "decided", "accepted", "corrected", "rejected")
SHARES = {
    **dict.fromkeys((*OUTCOMES, "flagged", *FLAGS), "scans"),
    **dict.fromkeys(("corrected", "rejected"), "decided"),
}
"""What each count is a share of."""
SIGNIFICANCE = 0.001
"""It is strict because every share of every week is tested."""


@dataclass
class Week:
    """The scans of the seven days from a Monday, by the `COUNTS` that each adds to."""

    monday: date
    counts: Counter[str] = field(default_factory=Counter)
    models: set[str] = field(default_factory=set)

    def share(self, name: str) -> float | None:
        """Return one of the `SHARES`, if it has a whole."""
        whole = self.counts[SHARES[name]]
        return self.counts[name] / whole if whole else None


def weeks_of(index: Index) -> list[Week]:
    """Group the results by their study's date, or else by when they were first segmented."""
    with index.locked():
        records = index.results()
        first_seen = dict(index.query("SELECT scan_id, min(time) FROM audit GROUP BY scan_id"))
    by_monday = defaultdict(list)
    for record in records:
        day = _study_date(record) or date.fromisoformat(first_seen[record.scan_id][:10])
        by_monday[day - timedelta(days=day.weekday())].append(record)
    return [
        Week(monday, Counter(name for record in own for name in _counted_in(record)), {r.model for r in own})
        for monday, own in sorted(by_monday.items())
    ]


def drifts(weeks: Sequence[Week]) -> Iterator[set[str]]:
    """Yield each week's `SHARES` that differ from all earlier weeks' together, by Fisher's exact test."""
    earlier: Counter[str] = Counter()
    for week in weeks:
        tables = {name: [_split(own, name) for own in (week.counts, earlier)] for name in SHARES}
        yield {name for name, table in tables.items() if fisher_exact(table).pvalue < SIGNIFICANCE}
        earlier += week.counts


def _split(counts: Mapping[str, int], name: str) -> tuple[int, int]:
    return counts[name], counts[SHARES[name]] - counts[name]


def _study_date(record: ScanRecord) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(record.description["attributes"].get("StudyDate", "").replace(".", ""))
    return None


def _counted_in(record: ScanRecord) -> list[str]:
    """The outcome and the flags are the model's own, whatever a person has made of them since."""
    flags = {flag for frame in record.frames for flag in frame.review.split()}
    decided = [] if record.decision == "pending" else ["decided", record.decision]
    return ["scans", record.model_outcome, *flags, *["flagged"] * bool(flags), *decided]
