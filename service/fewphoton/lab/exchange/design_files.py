"""A design with its model and library as one file, which another installation imports under the same ids."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, FiniteFloat, StringConstraints, ValidationError

from fewphoton.errors import ConflictError, NotFoundError, RefusedError
from fewphoton.formats import label_key, read_bundle, write_bundle
from fewphoton.lab.exchange import import_checks
from fewphoton.lab.exchange.import_checks import require
from fewphoton.lab.jobs.lifecycle import Jobs, log
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.library.layout import maps_among
from fewphoton.lab.library.libraries import Libraries
from fewphoton.lab.library.properties import summed_up
from fewphoton.lab.library.uploads import READING_S
from fewphoton.schemas.base import Name, Text, Time
from fewphoton.schemas.choices import XUnit
from fewphoton.store import (
    Database,
    DesignRecord,
    LibraryRecord,
    ModelRecord,
    Record,
    StoredSpectrum,
    add_library,
    add_record,
    caller,
    stamp,
)
from fewphoton.store.record import LIFECYCLE, Parts
from fewphoton.version import VERSION
from fewphoton_designer.errors import InputError

KINDS = ("library", "model", "design")
R = TypeVar("R", bound=Record)
_Arrays = Mapping[str, NDArray[Any]]


class _Entry(BaseModel):
    id: Annotated[str, StringConstraints(pattern="^(library|model|design)-[0-9a-f]{14}$")]
    parent_id: Annotated[str, StringConstraints(pattern="^((library|model)-[0-9a-f]{14})?$")]
    created_at: Time
    finished_at: Time
    started_by: Name
    summary: dict[str, Any]
    detail: dict[str, Any]


class _Member(BaseModel):
    """A spectrum's values follow those of the one before, in the arrays spectra/x, spectra/y and spectra/sd."""

    chemical: Name
    source: str
    x_unit: XUnit
    points: int = Field(ge=1)
    new_x: bool
    """False repeats the axis of the one before."""
    has_sd: bool
    position: tuple[FiniteFloat, FiniteFloat] | None = None
    properties: tuple[tuple[Name, Text, FiniteFloat], ...] = ()


class _Manifest(BaseModel):
    software_version: str
    library: _Entry
    model: _Entry
    design: _Entry
    spectra: list[_Member] = Field(fail_fast=True)


@dataclass(frozen=True)
class _Contents:
    library: LibraryRecord
    model: ModelRecord
    design: DesignRecord
    spectra: Sequence[StoredSpectrum]


class DesignFiles:
    def __init__(self, database: Database, jobs: Jobs, pool: ProcessPool, libraries: Libraries) -> None:
        self._database, self._jobs, self._pool, self._libraries = database, jobs, pool, libraries

    def write(self, design_id: str, file: IO[bytes]) -> None:
        design = self._jobs.done(DesignRecord, design_id)
        model = self._jobs.get(ModelRecord, design.model_id)
        library = self._jobs.get(LibraryRecord, model.library_id)
        members, values = _packed(self._libraries.content(library.id))
        manifest: dict[str, Any] = {"software_version": VERSION, "spectra": members}
        for record in (library, model, design):
            lifecycle, summary, detail, arrays = record.parts()
            whole = lifecycle | {"summary": summary, "detail": detail}
            manifest[record.KIND] = {name: whole[name] for name in _Entry.model_fields}
            values |= {f"{record.KIND}/{name}": array for name, array in arrays.items()}
        write_bundle(file, manifest, values)

    def read(self, name: str, path: Path) -> str:
        """Store what is not here yet, whole or not at all, and give the design's id."""
        large = path.stat().st_size > 2**24
        found = self._pool.answer(partial(_read, name, path), keep=not large, within_s=READING_S)
        for each in (found.library, found.model, found.design):
            each.started_by, each.hidden = caller.get(), False  # anyone can write any author into a file
        with self._database.writing() as connection:
            if self._is_new(found.library):
                add_library(connection, found.library, found.spectra)
            elif not _same(_packed(found.spectra)[1], _packed(self._libraries.content(found.library.id))[1]):
                raise _changed(found.library)
            for record in (found.model, found.design):
                if self._is_new(record):
                    add_record(connection, record)
        log.info("%s imported by %s", found.design.id, caller.get())
        return found.design.id

    def _is_new(self, record: Record) -> bool:
        try:
            here = self._jobs.records.get(type(record), record.id)
        except NotFoundError:
            return True
        if _lasting(here) != _lasting(record) or not _same(here.parts().arrays, record.parts().arrays):
            raise _changed(record)
        return False


def _lasting(record: Record) -> dict[str, Any]:
    """Without what each installation may say of it."""
    own = ("name", "hidden", "run_settings", "typical", "started_by")
    return {name: value for name, value in record.plain().items() if name not in own}


def _same(one: _Arrays, other: _Arrays) -> bool:
    return one.keys() == other.keys() and all(np.array_equal(one[name], other[name]) for name in one)


def _changed(record: Record) -> ConflictError:
    return ConflictError(f"{record.id} is already here, and the file's differs from it. Export the design again.")


def _packed(spectra: Sequence[StoredSpectrum]) -> tuple[list[dict[str, Any]], dict[str, NDArray[Any]]]:
    members, axes = [], [np.empty(0)]
    for one in spectra:
        if new_x := not np.array_equal(one.x, axes[-1]):
            axes.append(one.x)
        names = {"chemical": one.chemical, "source": one.source, "x_unit": one.x_unit}
        placed = {name: value for name in ("position", "properties") if (value := getattr(one, name))}
        members.append({**names, "points": len(one.y), "new_x": new_x, "has_sd": one.sd is not None} | placed)
    parts = {"x": axes, "y": [one.y for one in spectra], "sd": [one.sd for one in spectra if one.sd is not None]}
    return members, {f"spectra/{name}": np.concatenate([np.empty(0), *part]) for name, part in parts.items()}


def _unpacked(members: Sequence[_Member], values: _Arrays) -> list[StoredSpectrum]:
    taken = Counter[str]()

    def take(name: Literal["x", "y", "sd"], points: int) -> NDArray[np.float64]:
        taken[name] += points
        return values[name][taken[name] - points : taken[name]].astype(np.float64, copy=False)

    spectra, x = [], np.empty(0)
    for one in members:
        x = take("x", one.points) if one.new_x else x
        y, sd = take("y", one.points), take("sd", one.points) if one.has_sd else None
        require(len(x) == len(y) and (np.diff(x) >= 0).all(), f"the axis of a spectrum of {one.chemical}")
        spectrum = StoredSpectrum(
            one.chemical, one.source, one.x_unit, x, y, sd, None, one.position, "", one.properties
        )
        spectra.append(spectrum)
    require(all(array.shape == (taken[name],) for name, array in values.items()), "the size of the library")
    return spectra


def _read(name: str, path: Path) -> _Contents:
    """In a worker process, since the file decides how much memory and time this takes."""
    with path.open("rb") as file:
        manifest, arrays = read_bundle(name, file)
    try:
        return _checked(_Manifest.model_validate_json(json.dumps(manifest, allow_nan=False), strict=True), arrays)
    except ValidationError as error:
        cause = f"{'.'.join(map(str, error.errors()[0]['loc']))} is wrong"
    except InputError as error:
        cause = str(error).rstrip(".")
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        cause = "its parts do not fit together"
    raise RefusedError(f"{name} cannot be imported: {cause}. Export the design again.")


def _checked(manifest: _Manifest, arrays: _Arrays) -> _Contents:
    parts: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in (*KINDS, "spectra")}
    for path, array in arrays.items():
        part, _, name = path.partition("/")
        parts[part][name] = array
    library = _record(LibraryRecord, manifest.library, {})
    model = _record(ModelRecord, manifest.model, parts["model"])
    design = _record(DesignRecord, manifest.design, parts["design"])
    spectra = _unpacked(manifest.spectra, parts["spectra"])

    sizes = Counter(one.chemical for one in spectra)
    require(sizes == {one.chemical: one.n_spectra for one in library.replicates}, "the library's list of spectra")
    require(library.maps == maps_among(spectra, library.files), "the library's list of maps")
    require(library.properties == summed_up(spectra), "the library's list of properties")
    require(sorted(sizes) == sorted(library.chemicals + library.blanks), "the library's list of chemicals")
    require(len(set(map(label_key, sizes))) == len(sizes) and not parts["library"], "the library")

    require(model.parent_id == model.library_id == design.library_id == library.id, "the library's id")
    require(design.parent_id == design.model_id == model.id, "the model's id")
    for mark in ("synthetic", "simulated"):
        require(
            getattr(library, mark) <= getattr(model, mark) <= getattr(design, mark),
            f"the mark {mark}",
        )
    import_checks.check(model, design, library.chemicals)
    return _Contents(library, model, design, spectra)


def _record(kind: type[R], entry: _Entry, arrays: _Arrays) -> R:
    """Only what a record of this kind has, each in its place and of its type."""
    require(entry.id.startswith(kind.KIND), f"the {kind.KIND}'s id")
    listed = kind.SUMMARY.model_fields.keys() - LIFECYCLE
    rest = kind.model_fields.keys() - listed - {*LIFECYCLE, "packed"}
    for name in (entry.summary.keys() - listed) | (entry.detail.keys() - rest):
        require(False, f"the {kind.KIND}'s field {name}")
    lifecycle = entry.model_dump(exclude={"summary", "detail"}) | {"status": "done", "progress": 1.0}
    lifecycle |= {"created_at": stamp(entry.created_at), "finished_at": stamp(entry.finished_at)}
    kind.model_validate_json(json.dumps(lifecycle | entry.summary | entry.detail), strict=True)
    return kind.from_parts(Parts(lifecycle, entry.summary, entry.detail, arrays))
