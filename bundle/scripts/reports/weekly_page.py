"""The report of `status`: a results folder by week."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..dataset.folder import Folder
from ..files import write_table
from ..results.weeks import COUNTS, SHARES, SIGNIFICANCE, Week, drifts
from .figures import weekly_shares
from .pages import write_page

_PLOTTED = {
    "What the model said": ("found", "flagged", "withheld"),
    "What people decided": ("corrected", "rejected"),
}
_PLOTTED_WEEKS = 52


def write_weekly_page(output_dir: Path, weeks: Sequence[Week], *, facts: Mapping[str, object]) -> None:
    """Write the page, and its counts as `weeks.csv`."""
    rows = [
        {name: week.counts[name] for name in COUNTS}
        | {
            "week": f"{week.monday:%G-W%V}",
            "models": " ".join(sorted(week.models)),
            "drift": " ".join(sorted(own)),
        }
        for week, own in zip(weeks, drifts(weeks), strict=True)
    ]
    write_table(output_dir / "weeks.csv", ("week", *COUNTS, "drift", "models"), rows)
    latest = weeks[-_PLOTTED_WEEKS:]
    plots = {
        title: weekly_shares(
            [week.monday for week in latest], {n: [week.share(n) for week in latest] for n in names}
        )
        for title, names in _PLOTTED.items()
        if len(latest) > 1
    }
    write_page(
        output_dir,
        "weekly.html",
        Folder(root=output_dir),
        facts=facts,
        weeks=list(zip(weeks, rows, strict=True))[::-1],
        shares=SHARES,
        plots=plots,
        significance=SIGNIFICANCE,
    )
