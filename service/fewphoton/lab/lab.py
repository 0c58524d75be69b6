"""The parts of the product, put together over one data folder."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Self

from fewphoton import limits, store
from fewphoton.errors import NotFoundError, UnavailableError
from fewphoton.lab.design.designs import Designs
from fewphoton.lab.design.freshness import Freshness
from fewphoton.lab.design.models import Models
from fewphoton.lab.design.studies import Studies
from fewphoton.lab.exchange.design_files import DesignFiles
from fewphoton.lab.exchange.exports import Exports
from fewphoton.lab.exchange.history import History
from fewphoton.lab.exchange.map_files import MapFiles
from fewphoton.lab.imaging.external import ExternalMaps
from fewphoton.lab.imaging.maps import Maps
from fewphoton.lab.imaging.pictures import Pictures
from fewphoton.lab.imaging.setup import MapSetup
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.control import Control
from fewphoton.lab.instrument.reservations import Reservations
from fewphoton.lab.instrument.scans import Scans
from fewphoton.lab.instrument.simulation import SimulatorControl, simulator_as_last_left
from fewphoton.lab.instrument.thread import InstrumentThread
from fewphoton.lab.jobs.lifecycle import Job, Jobs
from fewphoton.lab.jobs.processes import ProcessPool
from fewphoton.lab.library import demo_spectra
from fewphoton.lab.library.imported_maps import ImportedMaps
from fewphoton.lab.library.libraries import Libraries
from fewphoton.lab.library.on_instrument import LibraryOnInstrument
from fewphoton.lab.library.samples import Samples
from fewphoton.lab.measure.batches import Batches
from fewphoton.lab.measure.inferences import Inferences
from fewphoton.lab.measure.monitors import Monitors
from fewphoton.lab.measure.runs import Runs
from fewphoton.lab.upkeep.audits import Audits
from fewphoton.lab.upkeep.calibrations import Calibrations
from fewphoton.lab.upkeep.catalogue import Catalogue
from fewphoton.lab.upkeep.decisions import Decisions
from fewphoton.lab.upkeep.housekeeping import Housekeeping
from fewphoton.schemas.base import Stored
from fewphoton.schemas.choices import Demo
from fewphoton.schemas.designs import DesignRequest
from fewphoton.schemas.instrument import SampleRequest
from fewphoton.schemas.models import ModelRequest
from fewphoton.settings import Settings
from fewphoton.store import (
    AlignmentRecord,
    CalibrationRecord,
    DesignRecord,
    LibraryRecord,
    MapRecord,
    ModelRecord,
    PlayRecord,
    RunRecord,
    ScanRecord,
)
from fewphoton_drivers.instrument import Instrument, SampleHolder

_DEMO_PREFERENCES = {"solvents": "demo", "tablet": "demo tablet"}


class Lab:
    def __init__(self, settings: Settings, device: Instrument | None = None) -> None:
        """Without a `device`, the simulator is set up as it was last left."""
        self.database = database = store.Database(settings.data_dir)
        self.jobs = jobs = Jobs(database)
        self.pool = pool = ProcessPool(settings.workers)
        # These threads only wait for worker processes. Two spare ones let quick work past a pair of sweeps.
        self._lane = lane = ThreadPoolExecutor(settings.workers + 2, "work")
        # These compute in this process, and so wait for no design.
        self._run_lane, self._map_lane = ThreadPoolExecutor(1, "runs"), ThreadPoolExecutor(2, "maps")
        self.thread = InstrumentThread(device or simulator_as_last_left(database))
        self.instrument = instrument = CalibratedInstrument(self.thread, jobs.records)
        self.simulation = SimulatorControl(database, instrument)
        self.libraries = Libraries(store.SpectrumStore(database), jobs, pool, instrument)
        self.imported_maps = ImportedMaps(self.libraries)
        on_instrument = LibraryOnInstrument(jobs, instrument, self.libraries)
        self.samples = Samples(database, instrument, self.simulation, self.libraries, on_instrument, self.imported_maps)
        self.models = Models(jobs, pool, lane, instrument, self.libraries, on_instrument)
        freshness = Freshness(jobs, instrument, self.libraries, on_instrument)
        self.designs = Designs(jobs, pool, lane, instrument, self.models, freshness)
        self.studies = Studies(jobs, pool, lane, self.libraries, on_instrument, self.models, self.designs)
        self.runs = Runs(database, jobs, self._run_lane, instrument, self.models, self.designs)
        self.inferences = Inferences(pool, self.models, self.designs)
        self.monitors = Monitors(jobs, self.models, self.runs)
        self.batches = Batches(jobs, self.thread, self.models, self.designs, self.runs)
        map_store, map_setup = store.MapStore(database), MapSetup(self.runs, instrument, self.models, self.designs)
        self.pictures = Pictures(map_store, map_setup)
        self.maps = Maps(jobs, pool, self._map_lane, self.thread, map_store, map_setup, self.pictures)
        self.external_maps = ExternalMaps(jobs, map_store, map_setup, self.pictures)
        self.map_files = MapFiles(self.pictures)
        self.scans = Scans(jobs, instrument)
        self.calibrations = Calibrations(jobs, instrument, self.libraries, on_instrument, self.scans)
        self.decisions = Decisions(jobs, instrument)
        self.catalogue = Catalogue(jobs, self.libraries, self.models, self.designs)
        self.control = Control(jobs, instrument)
        self.reservations = Reservations(jobs)
        self.audits = Audits(jobs, pool, lane, self.models, self.designs, self.runs)
        self.exports = Exports(instrument, self.models, self.designs)
        self.design_files = DesignFiles(database, jobs, pool, self.libraries)
        self.history = partial(History, jobs, self.models, self.designs, self.runs)
        self._housekeeping = Housekeeping(database, jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._housekeeping.close()
        for lane in (self.monitors.lane, self._lane, self._run_lane, self._map_lane):
            lane.shutdown()
        self.pool.close()
        self.thread.close()
        with suppress(UnavailableError):  # on a full disk the simulator's sample is lost, and nothing else
            self.samples.close()
        self.database.close()

    def stop(self) -> None:
        """End all work, which stops the mirrors and answers the requests that wait."""
        self.jobs.close()
        self.pool.stop()

    def unfinished(self) -> list[Stored]:
        """Of every kind, oldest first."""
        waiting = store.Filter(status="waiting")
        work: list[Stored] = [*self.jobs.unfinished(store.Record)]
        work += [one for kind in store.EXTERNAL for one in self.jobs.summaries(kind, waiting, limits.UNFINISHED_WORK)]
        return sorted(work, key=lambda one: one.created_at)

    def measuring(self) -> list[store.Record]:
        """The work that has the instrument, or waits for it."""
        runs = [run for run in self.jobs.unfinished(RunRecord) if not run.source_run_id]
        others: tuple[type[store.Record], ...] = (ScanRecord, CalibrationRecord, AlignmentRecord, PlayRecord)
        maps = [one for one in self.jobs.unfinished(MapRecord) if not (one.external or one.source_map_id)]
        return [*runs, *maps, *(one for kind in others for one in self.jobs.unfinished(kind))]

    def demo_library(self, demo: Demo = "solvents") -> LibraryRecord:
        """Its newest version. It is made again only if it has been deleted."""
        preference = _DEMO_PREFERENCES[demo]
        if ids := self.database.preference(preference):
            with suppress(NotFoundError):
                return self.libraries.newest(ids["library"])
        files = [(f"{demo}.csv", BytesIO(demo_spectra.demo_csv(demo)))]
        library = self.libraries.import_files(demo_spectra.NAMES[demo], files, synthetic=True, x_unit="cm-1")
        self.database.set_preference(preference, {"library": library.id})
        return library

    def prepare_demo(self) -> None:
        """Make sure of a demo library, a design for it, and a sample in place."""
        library = self.demo_library()
        designed_for = self.jobs.records.values_of("library_id", DesignRecord, store.Filter(status="done"))
        if not {*designed_for} & {*self.libraries.lines().versions(library.id)}:
            model_id = _finished(self.models.start(ModelRequest(name=library.name, library_id=library.id)))
            _finished(self.designs.start(DesignRequest(name=library.name, model_id=model_id)))
        if isinstance(self.thread.device, SampleHolder) and not self.samples.current().description:
            self.samples.place(SampleRequest(library_id=library.id, chemical=library.chemicals[0])).result()


def _finished(job: Job[ModelRecord] | Job[DesignRecord]) -> str:
    job.ended.wait()
    if job.record.status != "done":
        raise UnavailableError(f"The demo's {job.record.KIND} could not be made. {job.record.error}")
    return job.record.id
