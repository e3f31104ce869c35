"""The plots of the reports, each as an SVG data URI."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#55606b"
_CURVE_POINTS = 100


def bland_altman(areas: np.ndarray, agreement: Mapping[str, Any]) -> str:
    """Plot the error of (N, 2) true and predicted areas against their mean, with the limits of agreement."""
    unit = agreement["unit"]
    axes = _axes(f"Mean of the two areas ({unit})", f"Predicted minus true area ({unit})")
    axes.scatter(areas.mean(1), areas[:, 1] - areas[:, 0], s=14, color=_BLUE, alpha=0.7, linewidths=0)
    for name, style in (("bias", "-"), ("low", "--"), ("high", "--")):
        axes.axhline(agreement[name], color=_ORANGE, linestyle=style, linewidth=1)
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
