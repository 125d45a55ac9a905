"""The benchmark's chart: a small panel of horizontal bars for each measure.

    draw([("Create 500 groups", "s", 93.0, 150.0, 90), ("One edit", "calls", 4, 504)], path)

A result is (title, unit, ours, opentofu), and optionally the floor that EC2 sets, which becomes a
dashed line. None for `opentofu` leaves its bar out. The path's suffix chooses the format. The same
results give the same SVG, byte for byte.
"""

import math

import matplotlib
from matplotlib.figure import Figure

_COLUMNS = 2
_OURS, _PEER, _INK, _FAINT = "#0969da", "#afb8c1", "#1f2328", "#59636e"
_STYLE = {
    "svg.hashsalt": "sg-operator",  # or the element IDs are random
    "font.size": 10,
    "text.color": _INK,
    "text.parse_math": False,
    "ytick.labelcolor": _INK,
}


def draw(results, path):
    rows = math.ceil(len(results) / _COLUMNS)
    with matplotlib.rc_context(_STYLE):
        # No ink has enough contrast on both light and dark pages, so the chart brings its paper.
        figure = Figure(figsize=(9, 1.25 * rows + 0.3), layout="constrained", facecolor="white")
        figure.get_layout_engine().set(w_pad=0.15, h_pad=0.1)
        for position, result in enumerate(results, 1):
            _panel(figure.add_subplot(rows, _COLUMNS, position), *result)
        figure.supxlabel("Shorter is better. Each panel has its own scale.", size=9, color=_FAINT)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _panel(axes, title, unit, ours, opentofu, floor=None):
    values = [ours] if opentofu is None else [ours, opentofu]
    bars = axes.barh(["sg-operator", "OpenTofu"][: len(values)], values, 0.7, color=[_OURS, _PEER])
    labels = [_amount(value, unit) for value in values]
    axes.bar_label(bars, labels, padding=5, bbox={"color": "white", "pad": 1})
    if floor is not None:
        axes.axvline(floor, color=_INK, linestyle="--", linewidth=1)
        label = f"floor: {_amount(floor, unit)}"
        axes.text(floor, 1.6, label, size=8, color=_FAINT, ha="center", va="top")
    axes.set_title(title, loc="left", size=10, weight="bold")
    axes.set(xlim=(0, 1.35 * max(*values, floor or 0) or 1), ylim=(1.5, -0.5), xticks=[])
    axes.tick_params(left=False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set_color(_FAINT)


def _amount(value, unit):
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
