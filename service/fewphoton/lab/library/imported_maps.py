"""Maps from another spectrometer, with a whole spectrum at each pixel. Someone with no pure references begins here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from fewphoton.errors import NotFoundError, RefusedError
from fewphoton.lab.library.layout import layout_of
from fewphoton.lab.library.libraries import Libraries
from fewphoton.schemas import libraries as schema
from fewphoton.store import LibraryRecord, StoredSpectrum
from fewphoton_designer.arrays import Ints
from fewphoton_designer.phases import Phases

MOST_REPLICATES = 30  # of one pick


class ImportedMap:
    def __init__(self, about: schema.MapInLibrary, by_index: dict[int, StoredSpectrum]) -> None:
        self.about, self._indices, stored = about, np.array(list(by_index)), by_index.values()
        self.x = max((each.x for each in stored), key=len)
        self.values = np.array([one.y if one.x is self.x else np.interp(self.x, one.x, one.y) for one in stored])
        self.spectra = [replace(one, x=self.x, y=y) for one, y in zip(stored, self.values, strict=True)]  # held once
        self.spectrum = layout_of(np.array([each.position for each in self.spectra])).spectrum

    @cached_property
    def _phases(self) -> Phases:
        return Phases(self.x, self.values)

    @cached_property
    def _colours(self) -> Ints:
        return np.asarray(np.rint(self._phases.colours() * 255).astype(np.int64) @ [0x10000, 0x100, 1])

    def picture(self, low_cm1: float | None, high_cm1: float | None) -> schema.MapPicture:
        x, shown = self.x, self.spectrum.ravel()
        within = (x >= (x[0] if low_cm1 is None else low_cm1)) & (x <= (x[-1] if high_cm1 is None else high_cm1))
        if not within.any():
            raise RefusedError(f"The band holds no point of the map's axis, which runs from {x[0]:.5g} to {x[-1]:.5g}.")
        return schema.MapPicture(
            **dict(self.about),
            spectrum_index=np.append(self._indices, -1)[shown],
            intensity=np.append(self.values @ within / within.sum(), 0)[shown],
            colour=np.append(self._colours, 0)[shown],
        )

    def mean_spectrum(self, rows: slice, columns: slice, pixels: Sequence[int]) -> schema.MeanSpectrum:
        wanted = np.isin(np.arange(self.spectrum.size), pixels, invert=not pixels).reshape(self.spectrum.shape)
        chosen = _distinct(self.spectrum[rows, columns][wanted[rows, columns]], "The box")
        mean = self.values[chosen].mean(0)
        about = {"x_unit": self.spectra[0].x_unit, "n_spectra": len(chosen)}
        return schema.MeanSpectrum.model_validate({"x": self.x, "y": mean, **about})

    def purest(self, count: int) -> list[schema.Pick]:
        shown, pixels = np.unique(self.spectrum, return_index=True)
        shown, pixels = shown[shown >= 0], pixels[shown >= 0]
        found = self._phases.purest(count, among=shown)
        return [schema.Pick(chemical=f"phase {n}", pixels=pixels[each].tolist()) for n, each in enumerate(found, 1)]

    def picked(self, picks: Sequence[schema.Pick]) -> list[StoredSpectrum]:
        """Single pixels and not their mean, so that a model learns how much a chemical varies."""
        content = []
        for pick in picks:
            if max(pick.pixels) >= self.spectrum.size:
                raise RefusedError(
                    f"The map has pixels 0 to {self.spectrum.size - 1}, and no pixel {max(pick.pixels)}."
                )
            chosen = _distinct(self.spectrum.ravel()[pick.pixels], f"The pick {pick.chemical!r}")
            spread = chosen[np.linspace(0, len(chosen) - 1, min(len(chosen), MOST_REPLICATES)).astype(int)]
            content += [replace(self.spectra[at], chemical=pick.chemical, position=None, number=None) for at in spread]
        return content


def _distinct(spectra: Ints, what: str) -> Ints:
    if not (spectra >= 0).any():
        raise RefusedError(f"{what} holds none of the map's spectra.")
    return np.unique(spectra[spectra >= 0])


class ImportedMaps:
    def __init__(self, libraries: Libraries) -> None:
        self._libraries, self._loaded = libraries, lru_cache(1)(self._load)

    def load(self, library_id: str, index: int) -> ImportedMap:
        if index >= len(maps := self._libraries.get(library_id).maps):
            have = f"maps 0 to {len(maps) - 1}" if maps else "no map. Import a file with positions, or give map_columns"
            raise NotFoundError(f"The library has {have}.")
        return self._loaded(library_id, index)

    def library_from(self, library_id: str, index: int, request: schema.PickedLibraryRequest) -> LibraryRecord:
        imported = self.load(library_id, index)
        content = imported.picked(imported.purest(request.purest) if request.purest else request.picks)
        return self._libraries.from_spectra(request.name, content, self._libraries.get(library_id).synthetic)

    def _load(self, library_id: str, index: int) -> ImportedMap:
        about = self._libraries.get(library_id).maps[index]
        return ImportedMap(about, self._libraries.placed(library_id, about.source))
