"""A spectrum as a library has it."""

from dataclasses import dataclass

from fewphoton_designer.arrays import Floats


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One library spectrum on its own axis, in any unit of intensity. Replicates share a label."""

    label: str
    shift_cm1: Floats  # ascending
    intensity: Floats
    sd: Floats | None = None  # its own noise, where known
    local: bool = False  # the instrument's line shape and throughput are not to be applied to it
    value: float | None = None  # of the property that a model is to predict, where it is known

    @property
    def is_scan(self) -> bool:
        """Whether this instrument recorded it. Any other may be from another spectrometer, whatever its axis."""
        return self.local and self.sd is not None
