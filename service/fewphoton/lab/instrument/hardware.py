"""A detector and its timing, from the terms of requests and records into the designer's."""

from fewphoton.schemas.instrument import Hardware
from fewphoton_designer import poisson


def for_designer(hardware: Hardware) -> tuple[poisson.Detector, poisson.Timing]:
    return poisson.Detector(**dict(hardware.detector)), poisson.Timing(**dict(hardware.timing))
