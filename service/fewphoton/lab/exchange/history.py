"""Stored runs as one file of CSV, JSON or HDF5, written a few runs at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from fewphoton import limits
from fewphoton.errors import RefusedError
from fewphoton.formats import csv_rows
from fewphoton.lab.design.designs import Designs
from fewphoton.lab.design.models import Models
from fewphoton.lab.exchange.extras import append_rows, require_extra
from fewphoton.lab.exchange.reports import amendments_in_words, components_in_words
from fewphoton.lab.jobs.lifecycle import Jobs
from fewphoton.lab.measure.runs import Runs
from fewphoton.schemas.instrument import Detector
from fewphoton.schemas.runs import RunDetails
from fewphoton.scratch import scratch
from fewphoton.store import DesignRecord, Filter, LibraryRecord, ModelRecord, Record, RunRecord, now, stamp
from fewphoton.version import VERSION
from fewphoton_designer import poisson
from fewphoton_designer.poisson.axis import centres

FORMAT_VERSION = 1
_RUNS_AT_A_TIME = 200
_SOURCES: dict[type[Record], str] = {LibraryRecord: "libraries", ModelRecord: "models", DesignRecord: "designs"}
_FIRST_COLUMNS = """
    id created_at sample verdict chemical simulated synthetic status error reason advice best_match confidence
    stranger_probability exposure_s clock_s photons trips mode closed_set external target_confidence precision
    max_exposure_s design_id model_id library_id monitor_id source_run_id instrument
"""
_LAST_COLUMNS = "software_version started_by finished_at notes"
_IN_WORDS = ("instrument", "components", "amendments", "check")


def _columns() -> dict[str, type]:
    """The type of each. A plain field that a run or the detector gains becomes a column, after the others."""
    declared = get_type_hints(RunDetails) | get_type_hints(Detector) | dict.fromkeys(_IN_WORDS, str)
    ordered = [
        *_FIRST_COLUMNS.split(),
        *Detector.model_fields,
        *_LAST_COLUMNS.split(),
        *RunDetails.model_fields,
        "check",
    ]
    kinds = {name: declared[name] for name in ordered if name != "progress" and get_origin(declared[name]) is not list}
    kinds = {name: float if kind == int | None else kind for name, kind in kinds.items()}  # HDF5's "none" is NaN
    return {
        name: next((plain for plain in (bool, int, float) if kind in (plain, plain | None)), str)
        for name, kind in kinds.items()
    }


_COLUMNS = _columns()


class History:
    """The runs that match now, oldest first. Each method refuses at once, or gives the pieces of a file."""

    def __init__(self, jobs: Jobs, models: Models, designs: Designs, runs: Runs, where: Filter) -> None:
        self._jobs, self._models, self._designs, self._runs = jobs, models, designs, runs
        for run_id in where.ids or ():
            jobs.get(RunRecord, run_id)
        where = jobs.as_stored(RunRecord, where)
        newest = jobs.page(RunRecord, where, 1)
        self._where = replace(where, up_to=newest[0].id) if newest else replace(where, ids=())

    def csv(self) -> Iterator[bytes]:
        models = map(self._models.load, self._ids(ModelRecord))
        chemicals = sorted({name for one in models if _has_fractions(one.model) for name in one.model.chemicals})
        keys = self._jobs.records.metadata_keys(RunRecord, self._where, limits.CSV_COLUMNS)
        header = [*_COLUMNS, *(f"metadata:{key}" for key in keys)]
        header += [f"{figure}:{name}" for name in chemicals for figure in ("fraction", "fraction_sd")]
        if len(header) > limits.CSV_COLUMNS:
            raise RefusedError("These runs need more columns than a spreadsheet has. Export JSON or HDF5.")

        def cells(run: RunRecord, table: NDArray[Any] | None) -> list[object]:
            row = self._row(run)
            for tag in run.metadata:
                name = f"metadata:{tag.key}"
                row[name] = f"{row[name]}; {tag.value}" if name in row else tag.value
            if table is not None:
                names = self._models.load(run.model_id).model.chemicals
                for figure in ("fraction", "fraction_sd"):
                    values = table[figure].tolist()
                    row |= {f"{figure}:{name}": value for name, value in zip(names, values, strict=True)}
            return list(map(row.get, header))

        def pieces() -> Iterator[bytes]:
            yield "".join(csv_rows([header])).encode("utf-8-sig")  # without the mark, Excel garbles accents
            for runs in self._batches(arrays=False):
                tables = self._fractions(runs)
                yield "".join(csv_rows(cells(run, tables.get(run.id)) for run in runs)).encode()

        return pieces()

    def _fractions(self, runs: Sequence[RunRecord]) -> dict[str, NDArray[Any]]:
        """The tables of those that have fractions to show. Arrays are slow to read, so the others' are left."""
        ids = [
            run.id
            for run in runs
            if (run.components or run.verdict == "quantified") and _has_fractions(self._models.load(run.model_id).model)
        ]
        whole = self._jobs.page(RunRecord, Filter(ids=ids), len(ids), arrays=True) if ids else []
        return {run.id: (run if len(run.chemicals) else self._runs.whole(run)).chemicals for run in whole}

    def json(self) -> Iterator[bytes]:
        yield to_json(_about()).removesuffix(b"}")
        for kind, plural in _SOURCES.items():
            yield b',\n"%b":%b' % (plural.encode(), to_json([self._source(kind, one) for one in self._ids(kind)]))
        yield b',\n"runs":['
        for index, runs in enumerate(self._batches(arrays=True, size=min(_RUNS_AT_A_TIME, 20))):
            lines = (b"\n" + self._runs.view(run).model_dump_json().encode() for run in runs)
            yield b"," * bool(index) + b",".join(lines)
        yield b"\n]}\n"

    def hdf5(self) -> Iterator[bytes]:
        require_extra("h5py", "hdf5", "HDF5")
        return self._hdf5()

    def _hdf5(self) -> Iterator[bytes]:
        import h5py

        with scratch() as folder:
            path = folder / "runs.h5"
            # Each piece is written once, so a cache would only hold memory.
            with h5py.File(path, "w", rdcc_nbytes=0) as file:
                self._write_sources(file)
                for index, runs in enumerate(self._batches(arrays=True)):
                    self._write_runs(file, runs, index * _RUNS_AT_A_TIME)
                    yield b""  # the work stops here if the client has gone
            with path.open("rb") as written:
                while piece := written.read(2**20):
                    yield piece

    def _write_sources(self, file: Any) -> None:
        file.attrs.update(_about())
        for kind, plural in _SOURCES.items():
            for record_id in self._ids(kind):
                group = file.create_group(f"{plural}/{record_id}")
                append_rows(group, {"record": _column([to_json(self._source(kind, record_id)).decode()], str)})
                if kind is ModelRecord:
                    model = self._models.load(record_id).model
                    append_rows(
                        group, {"chemicals": _column(model.chemicals, str), "shift_cm1": centres(model.edges_cm1)}
                    )
                elif kind is DesignRecord:
                    append_rows(group, {"masks": self._designs.load(record_id).design.bank.astype(np.uint8)})
        self._write_runs(file, [], 0)

    def _write_runs(self, file: Any, runs: Sequence[RunRecord], first: int) -> None:
        """Tables that hold several rows for a run, or none, point back at it with a `run` column."""
        rows = [self._row(run) for run in runs]
        kinds = _COLUMNS | {"setup": str}
        append_rows(file, {f"runs/{name}": _column([row[name] for row in rows], kind) for name, kind in kinds.items()})
        for setup in {row["setup"] for row in rows}:
            if f"setups/{setup}" not in file:
                file[f"setups/{setup}"] = self._runs.setup(setup).model_dump_json()
        parts: dict[str, list[NDArray[Any]]] = {}
        for number, run in enumerate(map(self._runs.whole, runs), first):
            tags, tables = run.metadata, {}
            if tags:
                tables["metadata"] = {
                    name: _column([getattr(tag, name) for tag in tags], str) for name in ("key", "value")
                }
            if len(run.exposures):
                tables["exposures"] = _columns_of(run.exposures)
            if len(run.channels):
                answer = _columns_of(run.channels[None]) | (
                    _columns_of(run.chemicals[None]) if len(run.chemicals) else {}
                )
                tables[f"models/{run.model_id}"] = answer
            for group, table in tables.items():
                for name, values in (table | {"run": np.full(len(next(iter(table.values()))), number)}).items():
                    parts.setdefault(f"{group}/{name}", []).append(values)
        append_rows(file, {name: np.concatenate(values) for name, values in parts.items()})

    def _batches(self, *, arrays: bool, size: int | None = None) -> Iterator[list[RunRecord]]:
        where = self._where
        while runs := self._jobs.page(RunRecord, where, size or _RUNS_AT_A_TIME, oldest_first=True, arrays=arrays):
            yield runs
            where = replace(where, after=runs[-1].id)

    def _row(self, run: RunRecord) -> dict[str, Any]:
        setup = self._runs.setup(run.setup)
        name = setup.instrument.name if setup.instrument else ""
        check = setup.instrument.check.detail if setup.instrument and setup.instrument.check else ""
        in_words = zip(_IN_WORDS, (name, components_in_words(run), amendments_in_words(run), check), strict=True)
        times = {"created_at": stamp(run.created_at), "finished_at": run.finished_at and stamp(run.finished_at)}
        return {**vars(run), **times, **vars(setup.detector), **dict(in_words)}

    def _ids(self, kind: type[Record]) -> list[str]:
        """A monitor's runs are packed, and their model and library are those of their design."""
        field, values_of = f"{kind.KIND}_id", self._jobs.records.values_of
        designs = values_of("parent_id", RunRecord, self._where)
        if kind is DesignRecord:
            return designs
        return sorted({*values_of(field, RunRecord, self._where), *values_of(field, DesignRecord, Filter(ids=designs))})

    def _source(self, kind: type[Record], record_id: str) -> dict[str, Any]:
        return self._jobs.get(kind, record_id).plain()


def _has_fractions(model: poisson.Model) -> bool:
    return poisson.question_of(model.task).estimates_fractions


def _about() -> dict[str, Any]:
    return {
        "format": "fewphoton runs",
        "format_version": FORMAT_VERSION,
        "software_version": VERSION,
        "exported_at": now(),
    }


def _column(values: Sequence[Any], kind: type) -> NDArray[Any]:
    if kind is str:  # HDF5's text ends at a NUL
        return np.array([(value or "").replace("\0", "\ufffd") for value in values], object)
    return np.array(values, np.uint8 if kind is bool else kind)  # None becomes NaN


def _columns_of(table: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: table[name] for name in table.dtype.names or ()}
