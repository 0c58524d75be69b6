"""What a simulated or emulated instrument looks at."""

from collections import defaultdict
from concurrent.futures import Future
from functools import lru_cache

import numpy as np

from fewphoton.lab.bench import Bench
from fewphoton.lab.libraries import Libraries, spelled
from fewphoton.lab.training import as_spectra, binned, in_photons
from fewphoton.schemas.instrument import Part, Sample, SampleRequest
from fewphoton_designer.arrays import Floats
from fewphoton_drivers.simulation.physics import blurred


class Samples:
    def __init__(self, bench: Bench, libraries: Libraries) -> None:
        self._bench, self._libraries = bench, libraries
        self._light = lru_cache(2)(self._library_light)

    def place(self, request: SampleRequest) -> Future[Sample]:
        edges_cm1, blur, description = None, True, self._bench.instrument.description
        if request.library_id:
            library, edges_cm1 = self._libraries.get(request.library_id), np.array(description.edges_cm1)
            light = self._light(library.id, description.edges_cm1, request.photon_rate_hz)
            parts = request.mixture or [Part(chemical=request.chemical or "", fraction=1)]
            sharp, local = np.sum([part.fraction * light[spelled(part.chemical, library)] for part in parts], axis=0)
            blur = not local.any()  # what has the instrument's line shape already must not get it twice
            spectrum_hz = sharp if blur else local + blurred(sharp[None], description.blur_channels)[0]
        else:
            spectrum_hz = np.array(request.spectrum_hz)
        spectrum_hz = spectrum_hz * request.brightness

        def apply() -> Sample:
            self._bench.set_sample(spectrum_hz, edges_cm1, blur=blur)
            return Sample(spectrum_hz=spectrum_hz, photon_rate_hz=spectrum_hz.sum())

        if not request.at_once:
            return self._bench.lane.submit(apply)
        placed: Future[Sample] = Future()
        placed.set_result(apply())
        return placed

    def _library_light(self, library_id: str, edges: tuple[float, ...], rate_hz: float | None) -> dict[str, Floats]:
        """Each label's mean spectrum as two rows: the light that lacks the instrument's line shape, and the rest."""
        edges_cm1, blanks = np.array(edges), self._libraries.get(library_id).blanks
        spectra, _ = in_photons(as_spectra(self._libraries.content(library_id), edges_cm1), edges_cm1, rate_hz, blanks)
        replicates = defaultdict(list)
        for spectrum in spectra:
            replicates[spectrum.label].append(
                np.outer([not spectrum.local, spectrum.local], binned(spectrum, edges_cm1))
            )
        return {label: np.mean(rows, axis=0) for label, rows in replicates.items()}
