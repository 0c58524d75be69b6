"""Settles the unit of a file's axis, from what the file says, what the user says, and its values."""

from fewphoton.formats.axes import is_counter
from fewphoton.formats.spectra import Floats, Found, Refusal, XUnit

LASERS_NM = (100, 3000)
MOST_SHIFT_CM1 = 5500.0  # beyond every Raman band, and below every absolute wavenumber of Raman light
_EDGE_CM1 = 500.0  # from the laser's line


def shifts_cm1(x: Floats, laser_nm: float) -> Floats:
    """From wavelengths in nm, or from absolute wavenumbers."""
    if x.min() < 1:
        raise Refusal(f"the axis reaches {x.min():g}, so it is not a wavelength in nm. Check x_unit.")
    return 1e7 / laser_nm - (x if _is_absolute(x) else 1e7 / x)


def _is_absolute(x: Floats) -> bool:
    return bool(x.min() > MOST_SHIFT_CM1)


def _suits(x: Floats, laser_nm: float, *, wholly: bool = False) -> bool:
    """Whether Raman light of this laser falls on the axis, or on all of it."""
    if x.min() < 1:
        return False
    low_cm1, high_cm1 = sorted(map(float, shifts_cm1(x, laser_nm)[[0, -1]]))
    if wholly:
        return low_cm1 > -_EDGE_CM1 and _EDGE_CM1 < high_cm1 < MOST_SHIFT_CM1
    return high_cm1 > 0 and low_cm1 < MOST_SHIFT_CM1


def settled(found: Found, x_unit: XUnit | None, laser_nm: float | None) -> tuple[XUnit, float | None]:
    """The unit that the spectra will have, and the laser with which to convert them to it, if they need that."""
    x, notes = found.traces[0].x, found.notes
    lasers_nm = [each for each in (laser_nm, found.laser_nm) if each and LASERS_NM[0] <= each <= LASERS_NM[1]]
    unit = found.x_unit or x_unit
    if found.x_unit is None and x_unit:
        notes.append(f"Nothing marks the axis's unit, so it was taken as {unit}, as requested.")
    elif x_unit not in (None, unit):
        notes.append(f"The file marks its axis as {unit}, so x_unit was not used.")
    if unit is None:
        is_light = not _is_absolute(x) and any(_suits(x, each, wholly=True) for each in lasers_nm)
        unit = "pixel" if is_counter(x) or is_counter(x[::-1]) else "nm" if is_light else "cm-1"
        notes.append(f"Nothing marks the axis's unit, so it was taken as {unit}; set x_unit if it is not.")

    if unit == "nm" or (unit == "cm-1" and _is_absolute(x)):
        values = "wavelengths" if unit == "nm" else "absolute wavenumbers"
        if used_nm := next((each for each in lasers_nm if _suits(x, each)), laser_nm):
            whose = "a laser" if used_nm == laser_nm else "the file's own laser"
            notes.append(f"Its {values} were converted to Raman shifts for {whose} of {used_nm:.7g} nm.")
            return "cm-1", used_nm
        notes.append(f"The axis holds {values}. Set laser_nm to convert it to Raman shift.")
    elif laser_nm:
        notes.append(f"The axis is in {unit}, so laser_nm was not used.")
    return unit, None
