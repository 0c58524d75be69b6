"""Runs as Python calls, with the models and designs behind them."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewphoton.client.arguments import Ref, Target, as_pairs, as_records, as_tags, format_of, id_of, in_path
from fewphoton.client.connection import Connection, ServiceError
from fewphoton.schemas.base import Page
from fewphoton.schemas.choices import MasksFormat, Method, Mode, RunsFormat, Task
from fewphoton.schemas.designs import Curve, CurvePoint, Design, ListedDesign, Score, Sweep, TypicalRun
from fewphoton.schemas.instrument import InstrumentState, Sample, Simulator
from fewphoton.schemas.models import Model, ModelSummary
from fewphoton.schemas.runs import Inference, Monitor, MonitoredRun, Result, Run, RunSummary

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_RUNS_SUFFIXES = {".csv": "csv", ".json": "json", ".h5": "hdf5", ".hdf5": "hdf5"}
_MASKS_SUFFIXES = {".csv": "csv", ".mat": "mat", ".zip": "images"}


class RunCalls(Connection):
    def learn(
        self,
        library: Ref,
        *,
        task: Task | None = None,
        priors: Mapping[str, float] | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Model:
        """With a `property`, the task is to predict it."""
        task = task or ("predict" if options.get("property") else None)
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

    def keep_settings(self, design: Ref, **run_settings: Any) -> Design:
        """What its runs take for the options that they leave out, in place of what it had."""
        return self._send(Design, "PATCH", f"/designs/{in_path(design)}", {"run_settings": run_settings})

    def typical(self, design: Ref) -> TypicalRun:
        """The time and the photons to an answer."""
        return self._get(TypicalRun, f"/designs/{in_path(design)}/typical")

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

    def monitor(
        self,
        design: Ref,
        *,
        metadata: Mapping[str, str | float] | None = None,
        on_held_up: Callable[[Monitor], object] | None = None,
        **options: Any,
    ) -> Generator[MonitoredRun, None, None]:
        """Each run as it ends, with any `alarm`. Leaving the loop stops the monitor.

        If it cannot start its runs, `on_held_up` is told and it keeps trying. Without that, ServiceError is raised.
        """
        body = {"design_id": id_of(design), "metadata": as_tags(metadata), **options}
        monitor = self._start(Monitor, "/monitors", body, wait=False)
        path, after, told = f"/monitors/{monitor.id}", "", ""
        try:
            while True:
                monitor = self._get(Monitor, path)
                is_news = monitor.held_up_by not in ("", told)
                runs = self._get(Page[MonitoredRun], f"{path}/runs", after=after, wait=0 if is_news else 30).items
                yield from runs
                if runs:
                    after, told = runs[-1].id, ""
                elif monitor.status not in ("queued", "running") or (is_news and not on_held_up):
                    break
                elif is_news and on_held_up:
                    told = monitor.held_up_by
                    on_held_up(monitor)
            if error := monitor.error or monitor.held_up_by:
                raise ServiceError(error)
        finally:
            with suppress(ServiceError):
                self.cancel(monitor)

    def instrument(self) -> InstrumentState:
        return self._get(InstrumentState, "/instrument")

    def simulator(self, **changes: Any) -> Simulator:
        """The settings in force, after any changes."""
        if not changes:
            return self._get(Simulator, "/instrument/simulator")
        return self._read(Simulator, self.request("PUT", "/instrument/simulator", changes))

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

    def get_model(self, model: Ref) -> Model:
        return self._get(Model, f"/models/{in_path(model)}")

    def get_design(self, design: Ref) -> Design:
        return self._get(Design, f"/designs/{in_path(design)}")

    def get_run(self, run: Ref) -> Run:
        return self._get(Run, f"/runs/{in_path(run)}")

    def models(self, limit: int = 50, **filters: Any) -> list[ModelSummary]:
        return self._list(ModelSummary, "/models", limit, **filters)

    def designs(self, limit: int = 50, **filters: Any) -> list[ListedDesign]:
        return self._list(ListedDesign, "/designs", limit, **filters)

    def runs(
        self, limit: int = 50, *, metadata: Mapping[str, str | float] | None = None, **filters: Any
    ) -> list[RunSummary]:
        return self._list(RunSummary, "/runs", limit, metadata=as_pairs(metadata), **filters)

    def count_runs(self, *, metadata: Mapping[str, str | float] | None = None, **filters: Any) -> int:
        return (
            self._get(Page[RunSummary], "/runs", limit=1, count=True, metadata=as_pairs(metadata), **filters).total or 0
        )

    def monitors(self, limit: int = 50, **filters: Any) -> list[Monitor]:
        """Each has its `alarm`."""
        return self._list(Monitor, "/monitors", limit, **filters)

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
            return self._read(Design, self.request("POST", "/imports", files={"file": file}))
