"""Why spectra could not be learned from on this instrument, which is best known before they are saved."""

from collections import defaultdict
from collections.abc import Iterable

from fewphoton.errors import RefusedError
from fewphoton.formats.labels import first_few
from fewphoton.lab.instrument.channels import in_words
from fewphoton.store import Axis, StoredSpectrum
from fewphoton_designer.arrays import Floats

LEAST_COVERED = 0.2  # of the instrument's range; a fingerprint spectrum covers about half of a wide one
_MOST_NAMED = 3


def warnings_of(axes: Iterable[Axis], edges_cm1: Floats) -> list[str]:
    """One for each kind of trouble, naming the files."""
    sources: dict[str, dict[str, None]] = defaultdict(dict)
    for axis in axes:
        if trouble := _not_raman(axis) or _outside(axis, edges_cm1):
            sources[trouble][axis.source] = None
    return [first_few(list(names), _MOST_NAMED) + trouble for trouble, names in sources.items()]


def require_raman(spectra: Iterable[StoredSpectrum]) -> None:
    for each in spectra:
        if trouble := _not_raman(each):
            raise RefusedError(each.source + trouble)


def _not_raman(axis: Axis | StoredSpectrum) -> str:
    if axis.not_raman:
        return (
            f": it holds {axis.not_raman}, not a Raman spectrum. Leave it out, or if it is Raman, say so with is_raman."
        )
    if axis.x_unit == "nm":
        return ": the axis is in nm, not Raman shift. Import it with laser_nm."
    if axis.x_unit == "pixel":
        return ": the axis is in pixels, not Raman shift. Export it with a calibrated axis, or correct x_unit."
    return ""


def _outside(axis: Axis, edges_cm1: Floats) -> str:
    covered_cm1 = min(axis.x[-1], edges_cm1[-1]) - max(axis.x[0], edges_cm1[0])
    if covered_cm1 < LEAST_COVERED * (edges_cm1[-1] - edges_cm1[0]):
        return (
            f": it covers little or none of the instrument's {in_words(edges_cm1)}. "
            "If its axis is in nm or in absolute wavenumbers, give laser_nm."
        )
    return ""
