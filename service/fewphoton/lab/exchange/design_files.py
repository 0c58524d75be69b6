"""A design with its model and library as one file, which another installation imports under the same ids."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from fewphoton import limits
from fewphoton.errors import ConflictError, NotFoundError, RefusedError
from fewphoton.formats import label_key, read_bundle, write_bundle
from fewphoton.lab.exchange import import_checks
from fewphoton.lab.exchange.import_checks import require
from fewphoton.lab.lab import Lab
from fewphoton.schemas import designs, libraries, models
from fewphoton.schemas.base import Name, Time
from fewphoton.store import Record, StoredSpectrum, add_library, add_record, stamp
from fewphoton.version import VERSION
from fewphoton_designer.errors import InputError

KINDS = ("library", "model", "design")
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
    x_unit: libraries.XUnit
    points: int = Field(ge=1)
    new_x: bool
    """False repeats the axis of the one before."""
    has_sd: bool


class _Manifest(BaseModel):
    software_version: str
    library: _Entry
    model: _Entry
    design: _Entry
    spectra: list[_Member] = Field(fail_fast=True)


class _ModelDetail(BaseModel):
    """What is stored with a model and not shown."""

    blur_channels: float = Field(ge=0, le=limits.CHANNELS)


@dataclass(frozen=True)
class Bundle:
    library: Record
    model: Record
    design: Record
    spectra: Sequence[StoredSpectrum]


def export_design(lab: Lab, design_id: str, file: IO[bytes]) -> None:
    design = lab.jobs.done("design", design_id)
    model = lab.jobs.get("model", design.parent_id)
    library = lab.jobs.get("library", model.parent_id)
    members, values = _packed(lab.libraries.content(library.id))
    manifest: dict[str, Any] = {"software_version": VERSION, "spectra": members}
    for record in (library, model, design):
        manifest[record.kind] = {name: getattr(record, name) for name in _Entry.model_fields}
        values |= {f"{record.kind}/{name}": array for name, array in record.arrays.items()}
    write_bundle(file, manifest, values)


def import_design(lab: Lab, name: str, path: Path) -> str:
    """Store what is not here yet, whole or not at all, and give the design's id."""
    large = path.stat().st_size > 2**24
    bundle = lab.pool.answer(partial(_read, name, path), keep=not large)
    with lab.database.writing() as connection:
        if _is_new(lab, bundle.library):
            add_library(connection, bundle.library, bundle.spectra)
        elif not _same(_packed(bundle.spectra)[1], _packed(lab.libraries.content(bundle.library.id))[1]):
            raise _changed(bundle.library)
        for record in (bundle.model, bundle.design):
            if _is_new(lab, record):
                add_record(connection, record)
    return bundle.design.id


def _is_new(lab: Lab, record: Record) -> bool:
    try:
        here = lab.jobs.records.get(record.kind, record.id)
    except NotFoundError:
        return True
    if here.fields != record.fields or not _same(here.arrays, record.arrays):
        raise _changed(record)
    return False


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
        members.append({**names, "points": len(one.y), "new_x": new_x, "has_sd": one.sd is not None})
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
        spectra.append(StoredSpectrum(one.chemical, one.source, one.x_unit, x, y, sd))
    require(all(array.shape == (taken[name],) for name, array in values.items()), "the size of the library")
    return spectra


def _read(name: str, path: Path) -> Bundle:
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


def _checked(manifest: _Manifest, arrays: _Arrays) -> Bundle:
    parts: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in (*KINDS, "spectra")}
    for path, array in arrays.items():
        part, _, name = path.partition("/")
        parts[part][name] = array
    library, model, design = (_record(kind, getattr(manifest, kind), parts[kind]) for kind in KINDS)
    spectra = _unpacked(manifest.spectra, parts["spectra"])

    about_library = _shown(libraries.Library, libraries.LibrarySummary, library)
    sizes = Counter(one.chemical for one in spectra)
    require(sizes == {one.chemical: one.n_spectra for one in about_library.replicates}, "the library's list of spectra")
    require(sorted(sizes) == sorted(about_library.chemicals + about_library.blanks), "the library's list of chemicals")
    require(len(set(map(label_key, sizes))) == len(sizes) and not library.arrays, "the library")

    hidden = {name: value for name, value in model.detail.items() if name in _ModelDetail.model_fields}
    _ModelDetail.model_validate(hidden, strict=True)
    shown = replace(model, detail={name: value for name, value in model.detail.items() if name not in hidden})
    about_model = _shown(models.Model, models.ModelSummary, shown)
    about_design = _shown(designs.Design, designs.DesignSummary, design, shift_cm1=[])
    require(model.parent_id == about_model.library_id == about_design.library_id == library.id, "the library's id")
    require(design.parent_id == about_design.model_id == model.id, "the model's id")
    for mark in ("synthetic", "simulated"):
        require(
            getattr(about_library, mark) <= getattr(about_model, mark) <= getattr(about_design, mark),
            f"the mark {mark}",
        )
    import_checks.check(model.arrays, about_model, design.arrays, about_design, about_library.chemicals)
    return Bundle(library, model, design, spectra)


def _record(kind: str, entry: _Entry, arrays: _Arrays) -> Record:
    require(entry.id.startswith(kind), f"the {kind}'s id")
    times = {"created_at": stamp(entry.created_at), "finished_at": stamp(entry.finished_at)}
    record = Record(kind, entry.id, entry.summary, entry.detail, arrays, entry.parent_id, "done", 1.0, "", **times)
    return replace(record, started_by=entry.started_by)


def _shown(full: Any, summary: Any, record: Record, **from_arrays: Any) -> Any:
    """A record is stored as it came, so it must already be what its routes answer with, and no more."""
    lifecycle = replace(record, summary={}, detail={}).fields
    for name in (*record.summary, *record.detail):
        require(name in full.model_fields and name not in lifecycle, f"the {record.kind}'s field {name}")
    require(not record.summary.keys() & record.detail.keys(), f"the {record.kind}")
    summary.model_validate_json(json.dumps({**lifecycle, **record.summary}), strict=True)
    return full.model_validate_json(json.dumps(record.fields | from_arrays), strict=True)
