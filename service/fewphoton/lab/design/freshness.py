"""Whether designs are still those of their library and of the instrument."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.channels import same_axis
from fewphoton.lab.jobs.lifecycle import Jobs
from fewphoton.lab.library.libraries import Libraries
from fewphoton.lab.library.lines import Lines
from fewphoton.lab.library.on_instrument import LibraryOnInstrument
from fewphoton.schemas.designs import DesignSummary
from fewphoton.store import DesignRecord, Filter, ModelRecord

_CALIBRATED = {"dark": "dark rate", "leakage": "leakage", "axis": "Raman shift axis", "response": "response"}


class Freshness:
    def __init__(
        self, jobs: Jobs, instrument: CalibratedInstrument, libraries: Libraries, on_instrument: LibraryOnInstrument
    ) -> None:
        self._jobs, self._instrument, self._libraries, self._on_instrument = jobs, instrument, libraries, on_instrument

    def rebuilds(self) -> Lines:
        return Lines(self._jobs.records.links("rebuilt_from", DesignRecord, Filter(status="done")))

    def of(self, designs: Sequence[DesignSummary]) -> list[dict[str, Any]]:
        """For each, the fields that a `ListedDesign` adds."""
        ids = {design.model_id for design in designs}
        versions, rebuilds = self._libraries.lines(), self.rebuilds()
        by_model = {
            model.id: self._of_model(model, versions)
            for model in self._jobs.page(ModelRecord, Filter(ids=ids), len(ids))
        }
        newest = [rebuilds.newest(design.id) for design in designs]
        return [
            by_model[design.model_id] | {"replaced_by": "" if newest_id == design.id else newest_id}
            for design, newest_id in zip(designs, newest, strict=True)
        ]

    def _of_model(self, model: ModelRecord, versions: Lines) -> dict[str, Any]:
        description, outdated = self._instrument.description, []
        ends_cm1 = description.edges_cm1[0], description.edges_cm1[-1]
        fits = (model.channels, model.excluded_channels) == (description.channels, [*description.excluded_channels])
        # A run checks every edge. The two ends show any change, and need no model to be read.
        fits = fits and same_axis(
            np.linspace(*model.range_cm1, model.channels + 1), np.linspace(*ends_cm1, model.channels + 1)
        )
        if not fits:
            outdated.append("It no longer fits the instrument, whose channels have changed.")
        if versions.newest(model.library_id) != model.library_id:
            outdated.append("Its library has a newer version.")
        changed = self._instrument.changed_since(model.created_at)
        response = self._on_instrument.response(model.library_id)
        if model.response_id != (response.id if response else ""):
            changed.append("response")
        outdated += [f"The calibration of the {_CALIBRATED[kind]} has changed since it was made." for kind in changed]
        return {"n_chemicals": model.n_chemicals, "outdated": outdated, "fits": fits}
