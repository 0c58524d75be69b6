"""A map as a picture for people, with a legend and a scale bar."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

# Okabe and Ito's colours, then some of Tol's: colour-blind readers can tell them apart. The page has the same.
COLOURS = (
    "#e69f00",
    "#56b4e9",
    "#009e73",
    "#f0e442",
    "#0072b2",
    "#d55e00",
    "#cc79a7",
    "#332288",
    "#999933",
    "#882255",
    "#44aa99",
)
EMPTY, UNKNOWN, UNSURE, OTHERS = "#000000", "#ffffff", "#777777", "#ddcc77"
MOST_AMOUNTS = 11
_PANEL_INCHES, _LEAST_DPI, _MOST_DPI = 5.0, 150, 450
_NAME_LENGTH = 40


@dataclass(frozen=True)
class Drawing:
    title: str
    keys: Sequence[tuple[str, str]]  # the legend's colours and texts
    key: NDArray[np.int64]  # (rows, columns): an index into those
    amounts: Sequence[tuple[str, NDArray[np.float32]]]  # chemicals, each with its image
    pixel_um: tuple[float, float] | None  # width and height
    scale_title: str = "Amount"
    least: float | None = 0  # where the amounts' scale starts; None follows the image


def shortened(name: str) -> str:
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 1]}…"


def _scale_bar(axes: Any, width: float, height: float, unit: str) -> None:
    """The longest of 1, 2 or 5 times a power of ten that is within a quarter of the width."""
    power = 10 ** np.floor(np.log10(width / 4))
    length = power * max(step for step in (1, 2, 5) if step * power <= width / 4)
    axes.plot([0, length], [1.03 * height] * 2, color="black", linewidth=4, solid_capstyle="butt", clip_on=False)
    axes.annotate(
        f"{length:g} {unit}",
        (length, 1.03 * height),
        (6, 0),
        textcoords="offset points",
        va="center",
        annotation_clip=False,
    )


def write_png(drawing: Drawing, file: IO[bytes]) -> None:
    from matplotlib.colors import to_rgb
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    (rows, columns), (pixel_width, pixel_height) = drawing.key.shape, drawing.pixel_um or (1, 1)
    width, height, amounts = columns * pixel_width, rows * pixel_height, drawing.amounts[:MOST_AMOUNTS]
    across, down = min(1 + len(amounts), 3), 1 + len(amounts) // 3
    figure = Figure((_PANEL_INCHES * across + 3, _PANEL_INCHES * down + 0.6), layout="constrained")
    panels = [figure.add_subplot(down, across, place + 1) for place in range(1 + len(amounts))]
    look: dict[str, Any] = {"extent": (0, width, height, 0), "interpolation": "nearest"}
    panels[0].imshow(np.array([to_rgb(colour) for colour, _ in drawing.keys], np.float32)[drawing.key], **look)
    for panel, (name, image) in zip(panels[1:], amounts, strict=True):
        bar = figure.colorbar(panel.imshow(image, cmap="viridis", vmin=drawing.least, **look), ax=panel, shrink=0.7)
        bar.set_label(shortened(drawing.scale_title), parse_math=False)
        panel.set_title(shortened(name), parse_math=False)
    for panel in panels:
        _scale_bar(panel, width, height, "µm" if drawing.pixel_um else "pixels")
        panel.set(xticks=[], yticks=[], xlim=(0, width), ylim=(height, 0))
    patches = [Patch(facecolor=colour, edgecolor="grey") for colour, _ in drawing.keys]
    legend = figure.legend(patches, [text for _, text in drawing.keys], loc="outside right center", frameon=False)
    for text in (*legend.get_texts(), figure.suptitle(drawing.title)):
        text.set_parse_math(False)
    dpi = np.clip(1.2 * max(rows, columns) / _PANEL_INCHES / across, _LEAST_DPI, _MOST_DPI)
    figure.savefig(file, format="png", dpi=dpi, metadata={"Software": "fewphoton"})
