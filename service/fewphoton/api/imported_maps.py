"""The maps that were imported into a library: looking at one, and making a library from it."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import Field

from fewphoton import limits
from fewphoton.api.common import TheLab
from fewphoton.schemas import libraries as schema
from fewphoton.schemas.base import Request

imported_maps = APIRouter(prefix="/libraries/{id}/maps/{index}", tags=["libraries"])
Index = Annotated[int, Path(ge=0, le=2**31, description="In the library's `maps`, from 0.")]


class Band(Request):
    low_cm1: float | None = None
    high_cm1: float | None = None


class Box(Request):
    row: int = Field(default=0, ge=0, le=2**31)
    column: int = Field(default=0, ge=0, le=2**31)
    rows: int = Field(default=2**31, ge=1, le=2**31)
    columns: int = Field(default=2**31, ge=1, le=2**31)
    pixel: list[Annotated[int, Field(ge=0, le=2**31)]] = Field(default=[], max_length=100)
    """Only these of the box, numbered row after row through the whole map."""


@imported_maps.get("")
def get_imported_map(lab: TheLab, id: str, index: Index, band: Annotated[Band, Query()]) -> schema.MapPicture:
    return lab.imported_maps.load(id, index).picture(band.low_cm1, band.high_cm1)


@imported_maps.get("/spectrum")
def get_mean_spectrum(lab: TheLab, id: str, index: Index, box: Annotated[Box, Query()]) -> schema.MeanSpectrum:
    """Of a box of pixels, which is by default the whole map."""
    rows, columns = slice(box.row, box.row + box.rows), slice(box.column, box.column + box.columns)
    return lab.imported_maps.load(id, index).mean_spectrum(rows, columns, box.pixel)


@imported_maps.get("/purest")
def find_purest(
    lab: TheLab, id: str, index: Index, count: Annotated[int, Query(ge=2, le=limits.PUREST)]
) -> schema.Picks:
    """The pixels that are least like mixtures of the others, to be named. Nothing is stored."""
    return schema.Picks(picks=lab.imported_maps.load(id, index).purest(count))


@imported_maps.post("/library", status_code=201)
def start_library_from_map(lab: TheLab, id: str, index: Index, request: schema.PickedLibraryRequest) -> schema.Library:
    """A new library, whose spectra are those of some of the map's pixels."""
    return lab.libraries.view(lab.imported_maps.library_from(id, index, request))
