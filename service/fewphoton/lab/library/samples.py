"""What a simulated or emulated instrument looks at."""

from collections import defaultdict
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from fewphoton.errors import UnavailableError
from fewphoton.lab.instrument.calibrated import CalibratedInstrument
from fewphoton.lab.instrument.simulation import SimulatorControl
from fewphoton.lab.library import scenes
from fewphoton.lab.library.imported_maps import ImportedMaps
from fewphoton.lab.library.libraries import Libraries, spelled
from fewphoton.lab.library.on_instrument import DEFAULT_PHOTON_RATE_HZ, LibraryOnInstrument, binned, in_photons
from fewphoton.schemas.instrument import Part, Sample, SampleRequest
from fewphoton.schemas.libraries import LibraryDetails
from fewphoton.store import Database
from fewphoton_designer.arrays import Floats
from fewphoton_designer.calibration import synthetic_spectrum
from fewphoton_designer.poisson import Channels
from fewphoton_drivers.instrument import SampleHolder
from fewphoton_drivers.simulation import Scene, Simulator
from fewphoton_drivers.simulation.physics import blurred, rebinned

_FINE_BINS = 4  # in each channel
_MARGIN = 0.1  # of the range, at each end
_SCENE_ACROSS, _BENCH_SCENE_ACROSS = 256, 128  # most pixels of an imported map; a bench traces each mirror's light


@dataclass(frozen=True)
class _Light:
    spectrum_hz: Floats
    edges_cm1: Floats
    blur: bool = True
    description: str = ""
    synthetic: bool = False
    scene: Scene | None = None  # if there is one, `spectrum_hz` is its mean
    asked: dict[str, Any] = field(default_factory=dict)  # the reply's fields that repeat the request


def _scene_light(scene: Scene, edges_cm1: Floats, blur: bool, words: str, synthetic: bool, brightness: float) -> _Light:
    scene = replace(scene, brightness=scene.brightness * brightness)
    shares = (
        np.bincount(scene.substance.ravel(), scene.brightness.ravel(), len(scene.spectra_hz)) / scene.substance.size
    )
    return _Light(shares @ scene.spectra_hz, edges_cm1, blur, words, synthetic, scene)


class Samples:
    """The sample is kept from one orderly stop to the next start, unless it is a scene."""

    def __init__(
        self,
        database: Database,
        instrument: CalibratedInstrument,
        simulation: SimulatorControl,
        libraries: Libraries,
        on_instrument: LibraryOnInstrument,
        imported_maps: ImportedMaps,
    ) -> None:
        self._database, self._instrument, self._simulation = database, instrument, simulation
        self._libraries, self._on_instrument, self._imported_maps = libraries, on_instrument, imported_maps
        self._library_light = lru_cache(2)(self._light_of)
        self._light: _Light | None = None
        if (kept := database.preference("sample")) and isinstance(instrument.thread.device, SampleHolder):
            self._put(_Light(**kept | {name: np.array(kept[name]) for name in ("spectrum_hz", "edges_cm1")}))
            with suppress(UnavailableError):  # a full disk must not stop the start
                database.set_preference("sample", {})  # after a crash, no sample is better than an earlier one

    def close(self) -> None:
        if (light := self._light) and not light.scene:
            listed = {"spectrum_hz": light.spectrum_hz.tolist(), "edges_cm1": light.edges_cm1.tolist()}
            self._database.set_preference("sample", vars(light) | listed)

    def current(self) -> Sample:
        _ = self._simulation.sample_holder
        edges_cm1 = self._own_edges_cm1()
        light = self._light or _Light(np.zeros(len(edges_cm1) - 1), edges_cm1)
        spectrum_hz = light.spectrum_hz
        if not np.array_equal(light.edges_cm1, edges_cm1):
            spectrum_hz = rebinned(spectrum_hz[None], light.edges_cm1, edges_cm1)[0]
        marks = {"description": light.description, "synthetic": light.synthetic, **light.asked}
        return Sample.model_validate({"spectrum_hz": spectrum_hz, "photon_rate_hz": spectrum_hz.sum(), **marks})

    def place(self, request: SampleRequest) -> Future[Sample]:
        light = self._from_library(request) if request.library_id else None
        if request.standard:
            edges_cm1, rate_hz = self._sharp_edges_cm1(), request.photon_rate_hz or DEFAULT_PHOTON_RATE_HZ
            spectrum_hz = synthetic_spectrum(request.standard, edges_cm1) * rate_hz * request.brightness
            light = _Light(
                spectrum_hz, edges_cm1, description=request.standard * bool(request.brightness), synthetic=True
            )

        def apply() -> Sample:
            asked = request.model_dump(include={"library_id", "standard", "brightness"}, exclude_none=True)
            if light:
                return self._put(replace(light, asked=light.asked | asked))
            spectrum_hz = np.array(request.spectrum_hz) * request.brightness
            return self._put(
                _Light(
                    spectrum_hz, self._own_edges_cm1(), description="a spectrum" * bool(spectrum_hz.any()), asked=asked
                )
            )

        if not request.at_once:
            return self._instrument.thread.lane.submit(apply)
        placed: Future[Sample] = Future()
        placed.set_result(apply())
        return placed

    def _put(self, light: _Light) -> Sample:
        own = np.array_equal(light.edges_cm1, self._own_edges_cm1())
        if light.scene:
            self._simulation.set_scene(light.scene, light.edges_cm1, blur=light.blur)
        else:
            self._simulation.set_sample(light.spectrum_hz, None if own else light.edges_cm1, blur=light.blur)
        self._light = light
        return self.current()

    def _own_edges_cm1(self) -> Floats:
        """As configured: a calibration must not move the sample."""
        return np.array(self._instrument.thread.device.description.edges_cm1)

    def _sharp_edges_cm1(self) -> Floats:
        """An emulated bench's true channels are its secret, so it gets finer bins over a wider range."""
        edges_cm1 = self._own_edges_cm1()
        if isinstance(self._instrument.thread.device, Simulator):
            return edges_cm1
        margin = int(_MARGIN * len(edges_cm1))
        wider_cm1 = np.pad(edges_cm1, margin, "reflect", reflect_type="odd")
        places = np.arange((len(wider_cm1) - 1) * _FINE_BINS + 1) / _FINE_BINS
        return np.asarray(np.interp(places, np.arange(len(wider_cm1)), wider_cm1))

    def _from_map(self, library: LibraryDetails, index: int, request: SampleRequest) -> _Light:
        source, edges_cm1 = self._imported_maps.load(library.id, index), self._sharp_edges_cm1()
        across = _SCENE_ACROSS if isinstance(self._instrument.thread.device, Simulator) else _BENCH_SCENE_ACROSS
        rate_hz = request.photon_rate_hz or DEFAULT_PHOTON_RATE_HZ
        scene = scenes.imported(source, edges_cm1, self._own_edges_cm1(), rate_hz, across)
        return _scene_light(
            scene, edges_cm1, True, f"the map {source.about.source}", library.synthetic, request.brightness
        )

    def _from_library(self, request: SampleRequest) -> _Light:
        library, description = self._libraries.get(request.library_id or ""), self._instrument.description
        if request.map_index is not None:
            return self._from_map(library, request.map_index, request)
        state = (self._instrument.id, *(one.id for one in self._instrument.calibrations if one.kind != "check"))
        edges_cm1, light = self._library_light(library.id, request.photon_rate_hz, state)

        def seen_hz(sharp: Floats, local: Floats, blur: bool) -> Floats:
            """What has the instrument's line shape already must not get it twice."""
            return sharp if blur else np.asarray(local + blurred(sharp[None], description.blur_channels)[0])

        if request.scene or request.tablet:
            blur = not any(local.any() for _, local in light.values())
            spectra_hz = {label: seen_hz(sharp, local, blur) for label, (sharp, local) in light.items()}
            if request.scene:
                scene, words = scenes.named(request.scene, spectra_hz, library), "a scene"
            else:
                scene, words = scenes.tablet(spectra_hz, library, edges_cm1), "a made-up tablet"
            return _scene_light(scene, edges_cm1, blur, words, library.synthetic or request.tablet, request.brightness)
        given = request.mixture or [Part(chemical=request.chemical or "", fraction=1)]
        parts = [(spelled(part.chemical, library), part.fraction) for part in given]
        sharp, local = np.sum([fraction * light[label] for label, fraction in parts], axis=0) * request.brightness
        blur = not local.any()
        spectrum_hz = seen_hz(sharp, local, blur)
        words = " + ".join(
            label if (len(parts), part) == (1, 1) else f"{100 * part:g}% {label}" for label, part in parts
        )
        asked = {"parts": [{"chemical": label, "fraction": part} for label, part in parts]}
        return _Light(spectrum_hz, edges_cm1, blur, words if spectrum_hz.any() else "", library.synthetic, asked=asked)

    def _light_of(self, library_id: str, rate_hz: float | None, _state: object) -> tuple[Floats, dict[str, Floats]]:
        """Bins, and each label's mean spectrum as two rows: what lacks the instrument's line shape, and the rest."""
        content, blanks = self._libraries.content(library_id), self._libraries.get(library_id).blanks
        scanned = any(stored.sd is not None for stored in content)
        channels_cm1 = self._instrument.edges_cm1 if scanned else self._own_edges_cm1()
        spectra, _ = in_photons(
            self._on_instrument.on_axis(content, channels_cm1), Channels(channels_cm1), rate_hz, blanks
        )
        edges_cm1 = channels_cm1 if any(spectrum.local for spectrum in spectra) else self._sharp_edges_cm1()
        share = np.diff(edges_cm1).mean() / np.diff(channels_cm1).mean()
        replicates = defaultdict(list)
        for spectrum in spectra:
            rows = np.outer([not spectrum.local, spectrum.local], binned(spectrum, edges_cm1) * share)
            replicates[spectrum.label].append(rows)
        return edges_cm1, {label: np.mean(rows, axis=0) for label, rows in replicates.items()}
