"""Where on the sample each spectrum of a table was taken."""

import re
from collections.abc import Sequence

from fewphoton.formats.spectra import Floats, Position, PositionUnit
from fewphoton.formats.tables.headings import coordinate_columns, micrometres_in, place_in

Places = tuple[Sequence[Position | None], PositionUnit]
_IN_MICROMETRES = ("Horiba", "Renishaw")


def in_cells(rows: Floats, headings: list[str], beside: list[int], unheaded: list[int], maker: str | None) -> Places:
    """From one row for each spectrum. Two `unheaded` columns before the spectrum are x and y too."""
    columns = coordinate_columns(headings, beside) or unheaded
    if len(columns) != 2:
        return [None] * len(rows), ""
    scale_um = micrometres_in(headings[columns[0]]) or float(maker in _IN_MICROMETRES)
    return [(x, y) for x, y in (rows[:, columns] * (scale_um or 1)).tolist()], "um" if scale_um else ""


def in_names(names: Sequence[str]) -> Places:
    """From headings or labels, if every one is a position and they differ in nothing else."""
    are_alike = place_in(names[0]) and len({re.sub(r"[-+\d.,]|(?<=\d)e", "", name) for name in names}) == 1
    if not are_alike or not all(places := list(map(place_in, names))):
        return [None] * len(names), ""
    scale_um = micrometres_in(names[0])
    return [
        place and (place[0] * (scale_um or 1), place[1] * (scale_um or 1)) for place in places
    ], "um" if scale_um else ""
