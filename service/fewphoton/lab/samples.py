"""What a simulated or emulated instrument looks at."""

from concurrent.futures import Future
from functools import lru_cache

import numpy as np

from fewphoton.lab.bench import Bench
from fewphoton.lab.libraries import Libraries, spelled
from fewphoton.lab.training import channel_rates, mean_spectra
from fewphoton.schemas.instrument import Part, Sample, SampleRequest
from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson import Channels


class Samples:
    def __init__(self, bench: Bench, libraries: Libraries) -> None:
        self._bench, self._libraries = bench, libraries
        self._spectra = lru_cache(2)(self._library_spectra)

    def place(self, request: SampleRequest) -> Future[Sample]:
        edges_cm1 = None
        if request.library_id:
            library, edges = self._libraries.get(request.library_id), self._bench.instrument.description.edges_cm1
            spectra, edges_cm1 = self._spectra(library.id, edges, request.photon_rate_hz), np.array(edges)
            parts = request.mixture or [Part(chemical=request.chemical or "", fraction=1)]
            spectrum_hz = np.sum([part.fraction * spectra[spelled(part.chemical, library)] for part in parts], axis=0)
        else:
            spectrum_hz = np.array(request.spectrum_hz)
        spectrum_hz *= request.brightness

        def apply() -> Sample:
            self._bench.set_sample(spectrum_hz, edges_cm1)
            return Sample(spectrum_hz=spectrum_hz, photon_rate_hz=spectrum_hz.sum())

        if not request.at_once:
            return self._bench.lane.submit(apply)
        placed: Future[Sample] = Future()
        placed.set_result(apply())
        return placed

    def _library_spectra(self, library_id: str, edges: tuple[float, ...], rate_hz: float | None) -> dict[str, Floats]:
        content, blanks = self._libraries.content(library_id), self._libraries.get(library_id).blanks
        rates_hz, _ = channel_rates(content, Channels(np.array(edges)), rate_hz, blanks)
        means = mean_spectra([spectrum.chemical for spectrum in content], rates_hz)
        return {name: np.maximum(row, 0) for name, row in means.items()}
