"""The service's resources as Python calls."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from fewphoton.client.arguments import Ref, Target, as_pairs, as_records, as_tags, format_of, id_of, in_path
from fewphoton.client.connection import ServiceError
from fewphoton.client.instrument import InstrumentCalls
from fewphoton.client.maps import MapCalls
from fewphoton.schemas.audits import Audit
from fewphoton.schemas.base import Page
from fewphoton.schemas.choices import Demo, MasksFormat, Method, Mode, RunsFormat, Task
from fewphoton.schemas.designs import Curve, CurvePoint, Design, DesignSummary, Score, Sweep
from fewphoton.schemas.instrument import InstrumentState, Sample, Simulator
from fewphoton.schemas.libraries import Library, LibrarySummary, Scan, ScanMethod, Spectra, Spectrum
from fewphoton.schemas.models import Model, ModelSummary
from fewphoton.schemas.runs import Inference, Monitor, Result, Run, RunSummary

Source = str | os.PathLike[str] | tuple[str, bytes]
"""A file, a folder, or a file's name and content."""
_RUNS_SUFFIXES = {".csv": "csv", ".json": "json", ".h5": "hdf5", ".hdf5": "hdf5"}
_MASKS_SUFFIXES = {".csv": "csv", ".mat": "mat", ".zip": "images"}


class Client(InstrumentCalls, MapCalls):
    """`Client().measure(design_id).chemical` measures with the service on this machine.

    Long work is waited for, unless `wait=False`. `options` are the request's further fields, as in docs/api.md.
    """

    def import_library(self, *sources: Source, name: str | None = None, **options: Any) -> Library:
        files = [file for source in sources for file in _files(source)]
        if not files:
            raise ServiceError("There are no files to import.")
        fields = {"name": name or Path(files[0][0]).parts[0].partition(".")[0], **options}
        form = {key: str(value) for key, value in fields.items() if value is not None}
        reply = self.request("POST", "/libraries", data=form, files=[("files", file) for file in files])
        return Library.model_validate_json(reply.content)

    def demo_library(self, of: Demo = "solvents") -> Library:
        """Synthetic spectra to try things out with."""
        return Library.model_validate_json(self.request("POST", "/libraries/demo", params={"of": of}).content)

    def spectra(self, library: Ref, chemical: str | None = None) -> list[Spectrum]:
        return self._get(Spectra, f"/libraries/{in_path(library)}/spectra", chemical=chemical).spectra

    def revise_library(self, library: Ref, **changes: Any) -> Library:
        return self._send(Library, "POST", f"/libraries/{in_path(library)}/versions", changes)

    def add_scan(self, library: Ref, scan: Ref, chemical: str, *, blank: bool = False) -> Library:
        """A new version of the library."""
        return self.revise_library(library, add={"scan_id": id_of(scan), "chemical": chemical, "blank": blank})

    def library_from_scans(self, name: str, scans: Mapping[str, Ref], blanks: Sequence[str] = ()) -> Library:
        add = [{"scan_id": id_of(scan), "chemical": label, "blank": label in blanks} for label, scan in scans.items()]
        return self._send(Library, "POST", "/libraries/from-scans", {"name": name, "add": add})

    def learn(
        self,
        library: Ref,
        *,
        task: Task | None = None,
        priors: Mapping[str, float] | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Model:
        body = {"library_id": id_of(library), "task": task, "priors": as_records(priors, "chemical", "probability")}
        return self._start(Model, "/models", body | options, wait)

    def design(
        self,
        model: Ref,
        *,
        n_masks: int | None = None,
        exposure_s: float | None = None,
        method: Method | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Design:
        body = {"model_id": id_of(model), "n_masks": n_masks, "exposure_s": exposure_s, "method": method}
        return self._start(Design, "/designs", body | options, wait)

    def curve(self, design: Ref) -> list[CurvePoint]:
        return self._get(Curve, f"/designs/{in_path(design)}/curve").points

    def score(self, design: Ref, library: Ref, *, wait: bool = True, **options: Any) -> Score:
        return self._start(Score, f"/designs/{in_path(design)}/scores", {"library_id": id_of(library), **options}, wait)

    def sweep(self, model: Ref, *, wait: bool = True, **options: Any) -> Sweep:
        return self._start(Sweep, "/sweeps", {"model_id": id_of(model), **options}, wait)

    def measure(
        self,
        design: Ref,
        *,
        mode: Mode | None = None,
        sample: str | None = None,
        metadata: Mapping[str, str | float] | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Run:
        body = {"design_id": id_of(design), "mode": mode, "sample": sample, "metadata": as_tags(metadata)}
        return self._start(Run, "/runs", body | options, wait)

    def send_counts(self, run: Run, counts: ArrayLike) -> Run:
        """Answer the `next` of a run that was started with `external=True`."""
        return self._send(Run, "POST", f"/runs/{run.id}/counts", {"counts": counts, "trip": run.trips})

    def infer(self, design: Ref, counts: ArrayLike, **options: Any) -> list[Result]:
        return self._send(Inference, "POST", f"/designs/{in_path(design)}/infer", {"counts": counts, **options}).results

    def reinfer(self, run: Ref, model: Ref, **options: Any) -> Run:
        return self._start(Run, f"/runs/{in_path(run)}/reinfer", {"model_id": id_of(model), **options}, wait=True)

    def audit(
        self, design: Ref, *, metadata: Mapping[str, str | float] | None = None, wait: bool = True, **options: Any
    ) -> Audit:
        """Whether the model still describes the instrument, from fixed runs that are named for their chemical."""
        return self._start(
            Audit, f"/designs/{in_path(design)}/audits", {"metadata": as_tags(metadata), **options}, wait
        )

    def monitor(
        self, design: Ref, *, metadata: Mapping[str, str | float] | None = None, **options: Any
    ) -> Generator[RunSummary, None, None]:
        """Each run as it ends. Leaving the loop stops the monitor."""
        body = {"design_id": id_of(design), "metadata": as_tags(metadata), **options}
        monitor, after = self._start(Monitor, "/monitors", body, wait=False), ""
        try:
            while True:
                going = self._get(Monitor, f"/monitors/{monitor.id}").status in ("queued", "running")
                runs = self._get(Page[RunSummary], f"/monitors/{monitor.id}/runs", after=after, wait=30).items
                if not runs and not going:
                    break
                yield from runs
                after = runs[-1].id if runs else after
            if error := self._get(Monitor, f"/monitors/{monitor.id}").error:
                raise ServiceError(error)
        finally:
            with suppress(ServiceError):
                self.cancel(monitor)

    def scan(
        self,
        *,
        method: ScanMethod | None = None,
        metadata: Mapping[str, str | float] | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Scan:
        return self._start(Scan, "/scans", {"method": method, "metadata": as_tags(metadata), **options}, wait)

    def instrument(self) -> InstrumentState:
        return self._get(InstrumentState, "/instrument")

    def simulator(self, **changes: Any) -> Simulator:
        """The settings in force, after any changes."""
        if not changes:
            return self._get(Simulator, "/instrument/simulator")
        return Simulator.model_validate_json(self.request("PUT", "/instrument/simulator", changes).content)

    def set_sample(
        self,
        library: Ref | None = None,
        chemical: str | None = None,
        *,
        mixture: Mapping[str, float] | None = None,
        spectrum_hz: ArrayLike | None = None,
        **options: Any,
    ) -> Sample:
        body = {"library_id": library and id_of(library), "chemical": chemical, "spectrum_hz": spectrum_hz, **options}
        return self._send(
            Sample, "PUT", "/instrument/sample", body | {"mixture": as_records(mixture, "chemical", "fraction")}
        )

    def get_library(self, library: Ref) -> Library:
        return self._get(Library, f"/libraries/{in_path(library)}")

    def get_model(self, model: Ref) -> Model:
        return self._get(Model, f"/models/{in_path(model)}")

    def get_design(self, design: Ref) -> Design:
        return self._get(Design, f"/designs/{in_path(design)}")

    def get_run(self, run: Ref) -> Run:
        return self._get(Run, f"/runs/{in_path(run)}")

    def libraries(self, limit: int = 50, **filters: Any) -> list[LibrarySummary]:
        """Newest first, like every list."""
        return self._list(LibrarySummary, "/libraries", limit, **filters)

    def models(self, limit: int = 50, **filters: Any) -> list[ModelSummary]:
        return self._list(ModelSummary, "/models", limit, **filters)

    def designs(self, limit: int = 50, **filters: Any) -> list[DesignSummary]:
        return self._list(DesignSummary, "/designs", limit, **filters)

    def runs(
        self, limit: int = 50, *, metadata: Mapping[str, str | float] | None = None, **filters: Any
    ) -> list[RunSummary]:
        return self._list(RunSummary, "/runs", limit, metadata=as_pairs(metadata), **filters)

    def export_runs(
        self,
        to: Target = ".",
        runs: Sequence[Ref] | None = None,
        *,
        format: RunsFormat | None = None,
        metadata: Mapping[str, str | float] | None = None,
        **filters: Any,
    ) -> Path:
        """The given runs, or all that match the filters. Like every export, it gives the path that it wrote."""
        if runs is not None and not runs:
            raise ServiceError("There are no runs to export. Leave out `runs` to export them all.")
        query = {"id": runs and [id_of(run) for run in runs], "metadata": as_pairs(metadata), **filters}
        return self.download("/exports/runs", to, format=format or format_of(to, _RUNS_SUFFIXES), **query)

    def export_spectrum(self, run_or_scan: Ref, to: Target = ".") -> Path:
        """As JCAMP-DX."""
        kind = "scans" if id_of(run_or_scan).startswith("scan") else "runs"
        return self.download(f"/exports/{kind}/{in_path(run_or_scan)}/spectrum", to)

    def export_masks(self, design: Ref, to: Target = ".", *, format: MasksFormat | None = None) -> Path:
        path = f"/exports/designs/{in_path(design)}/masks"
        return self.download(path, to, format=format or format_of(to, _MASKS_SUFFIXES))

    def export_design(self, design: Ref, to: Target = ".") -> Path:
        """With its model and library, for `import_design`."""
        return self.download(f"/exports/designs/{in_path(design)}", to)

    def import_design(self, path: str | os.PathLike[str]) -> Design:
        with Path(path).open("rb") as file:
            return Design.model_validate_json(self.request("POST", "/imports", files={"file": file}).content)


def _files(source: Source) -> list[tuple[str, bytes]]:
    """A folder's files keep their paths from its own name on, since labels may come from them."""
    if isinstance(source, tuple):
        return [source]
    path = Path(source)
    if not path.is_dir():
        return [(path.name, path.read_bytes())]
    inside = [file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()]
    visible = [file for file in inside if not any(part.startswith(".") for part in file.parts)]
    return [(f"{path.resolve().name}/{file.as_posix()}", (path / file).read_bytes()) for file in visible]
