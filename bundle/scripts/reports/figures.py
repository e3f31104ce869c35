"""The plots of the reports, each as an SVG data URI."""

import base64
import io
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, ScalarFormatter

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#55606b"
_CURVE_POINTS = 100
_WEEK_LABELS = 4


def bland_altman(sizes: np.ndarray, agreement: Mapping[str, Any], name: str) -> str:
    """Plot the error of (N, 2) true and predicted sizes against their mean, with the limits of agreement."""
    unit = agreement["unit"]
    axes = _axes(f"Mean of true and predicted {name} ({unit})", f"Predicted minus true ({unit})")
    for axis in (axes.xaxis, axes.yaxis):  # Long numbers would run into each other.
        axis.set_major_locator(MaxNLocator(5))
        axis.set_major_formatter(EngFormatter(sep="") if abs(sizes).max() >= 1000 else ScalarFormatter())
    axes.scatter(sizes.mean(1), sizes[:, 1] - sizes[:, 0], s=14, color=_BLUE, alpha=0.7, linewidths=0)
    for line, style in (("bias", "-"), ("low", "--"), ("high", "--")):
        axes.axhline(agreement[line], color=_ORANGE, linestyle=style, linewidth=1)
    return _uri(axes)


def trade_off(lesions: np.ndarray, normals: np.ndarray, summary: Mapping[str, Any]) -> str:
    """Plot both errors for each single limit on presence, and the model's own, with its withholding."""
    axes, limits = _axes("Normals found (%)", "Lesions called none (%)"), np.unique([*lesions, *normals, 2])
    below = [100 * np.searchsorted(np.sort(own), limits) / len(own) for own in (normals, lesions)]
    axes.plot(100 - below[0], below[1], color=_BLUE, label="Withholding nothing")
    own = (100 * summary[name]["mean"] for name in ("false_alarms", "missed"))
    axes.plot(*own, "o", color=_ORANGE, clip_on=False, label=f"Withholding {summary['withheld']['mean']:.0%}")
    axes.set(xlim=(0, 100), ylim=(0, 100))
    axes.legend(frameon=False)
    return _uri(axes)


def weekly_shares(mondays: Sequence[date], shares: Mapping[str, Sequence[float | None]]) -> str:
    """Plot up to three shares by week. One that is unknown leaves a gap."""
    axes = _axes("Week", "Share (%)")
    for (name, values), colour in zip(shares.items(), (_BLUE, _GREY, _ORANGE), strict=False):
        percent = 100 * np.array(values, dtype=float)
        axes.plot(np.array(mondays), percent, ".-", color=colour, label=name, clip_on=False)
    shown = mondays[:: -(-len(mondays) // _WEEK_LABELS)]
    axes.set_xticks(np.array(shown), [f"{monday:%G-W%V}" for monday in shown])
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    return _uri(axes)


def area_over_time(frames: Sequence[Mapping[str, Any]], findings: Sequence[Mapping[str, Any]]) -> str:
    """Plot the areas of up to three findings through a scan's rows, with a dot on each one's best frame."""
    is_mm = all("area_mm2" in section for own in findings for section in own["sections"].values())
    column, is_timed = "area_mm2" if is_mm else "area_px", frames[0]["time_ms"] is not None
    axes = _axes("Time (s)" if is_timed else "Frame", "Area (mm²)" if is_mm else "Area (px)")
    times = {row["frame"]: row["time_ms"] / 1000 if is_timed else row["frame"] for row in frames}
    for own, colour in zip(findings, (_BLUE, _ORANGE, _GREY), strict=False):
        areas = [own["sections"].get(frame, {}).get(column, 0) for frame in times]
        axes.plot(list(times.values()), areas, color=colour, label=f"{own['finding']}: {own['class_name']}")
        axes.plot(times[own["best_frame"]], own[column], "o", color=colour)
    axes.set_ylim(bottom=0)
    for text in axes.legend(frameon=False).get_texts():
        text.set_parse_math(False)
    return _uri(axes)


def iou_histogram(values: Sequence[float]) -> str:
    """Plot how many cases reach each IoU."""
    axes = _axes("IoU", "Cases")
    axes.hist(values, bins=20, range=(0, 1), color=_BLUE, edgecolor="white")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return _uri(axes)


def learning_curves(series: Mapping[str, Sequence[tuple[int, float]]]) -> str:
    """Plot the loss, smoothed, and the validation Dice."""
    axes, points = _axes("Step", "Training loss"), np.array(series["loss"])
    smoothed = np.array([part.mean(0) for part in np.array_split(points, min(len(points), _CURVE_POINTS))])
    axes.plot(*smoothed.T, color=_GREY)
    axes.set_ylim(bottom=0)
    if "val_dice" in series:
        axes.figure.subplots_adjust(left=0.15, right=0.86)
        scores = axes.twinx()
        scores.plot(*np.transpose(series["val_dice"]), ".-", color=_BLUE)
        scores.set_ylim(0, 1)
        scores.set_ylabel("Validation Dice", color=_BLUE)
    return _uri(axes)


def intervals(rows: Mapping[str, Mapping[str, Any]], label: str, *, mark_zero: bool) -> str:
    """Plot named means with their intervals, one above the other."""
    axes = _axes(label, "", size=(6, 0.9 + 0.3 * len(rows)), left=0.35)
    for place, row in enumerate(rows.values()):
        axes.plot(row["mean"], place, "o", color=_BLUE)
        if row["ci_low"] is not None:
            axes.plot([row["ci_low"], row["ci_high"]], [place] * 2, color=_BLUE)
    if mark_zero:
        axes.axvline(0, color=_GREY, linewidth=1)
    axes.set_yticks(range(len(rows)), list(rows), parse_math=False)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    return _uri(axes)


def _axes(x_label: str, y_label: str, size: tuple[float, float] = (4.6, 3.3), left: float = 0.19) -> Axes:
    figure = Figure(figsize=size)
    figure.subplots_adjust(left=left, right=0.93, bottom=0.55 / size[1], top=1 - 0.15 / size[1])
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _uri(axes: Axes) -> str:
    svg = io.BytesIO()
    axes.figure.savefig(svg, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
