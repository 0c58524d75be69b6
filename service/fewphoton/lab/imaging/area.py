"""Where a map's pixels lie on the sample."""

import numpy as np

from fewphoton.errors import RefusedError
from fewphoton.schemas.maps import Area, MapDetails, MapRequest
from fewphoton_designer.arrays import Floats
from fewphoton_drivers.scanning import Scanner


def in_field(asked: MapRequest, scanner: Scanner) -> Area:
    """With its gaps filled from the scanner's field. Raises if it goes beyond."""
    x_um, y_um = asked.x_um or 0, asked.y_um or 0
    scanner.require_within(np.array([x_um]), np.array([y_um]))
    width_um, height_um = asked.width_um or scanner.field_um[0] - x_um, asked.height_um or scanner.field_um[1] - y_um
    scanner.require_within(np.array([x_um, x_um + width_um]), np.array([y_um, y_um + height_um]))
    if min(width_um, height_um) < 1e-6:
        raise RefusedError("The area starts at the far edge of the scanner's range, and so holds nothing.")
    is_whole = (width_um, height_um) == scanner.field_um
    if scanner.raster and not (is_whole and (asked.rows, asked.columns) == scanner.raster):
        raise RefusedError(
            "This scanner gives only its whole field, in {} rows and {} columns.".format(*scanner.raster)
            + " For another raster, set it in the scanner's own software and in the instrument's file."
        )
    return Area(x_um=x_um, y_um=y_um, width_um=width_um, height_um=height_um)


def as_stated(asked: Area) -> Area:
    """For counts from another scanner: a whole area, or none."""
    if asked.width_um and asked.height_um:
        return Area(x_um=asked.x_um or 0, y_um=asked.y_um or 0, width_um=asked.width_um, height_um=asked.height_um)
    if any(getattr(asked, name) is not None for name in Area.model_fields):
        raise RefusedError("The area of a map from another scanner needs both width_um and height_um.")
    return Area()


def pixel_size_um(record: MapDetails) -> tuple[float, float] | None:
    """Width and height, if the map has an area."""
    return (
        (record.width_um / record.columns, record.height_um / record.rows)
        if record.width_um and record.height_um
        else None
    )


def positions_um(record: MapDetails, row: Floats, column: Floats) -> tuple[Floats, Floats]:
    """x and y, where a pixel's centre is its whole number. They are NaN if the map has no area."""
    width_um, height_um = pixel_size_um(record) or (np.nan, np.nan)
    return (record.x_um or 0) + (column + 0.5) * width_um, (record.y_um or 0) + (row + 0.5) * height_um
