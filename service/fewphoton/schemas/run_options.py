"""The options of a run. Requests, records, exports and the command line all take them from here."""

from typing import Annotated

from pydantic import Field, StringConstraints

from fewphoton import limits
from fewphoton.schemas.base import (
    Fields,
    Many,
    Micrometres,
    Name,
    Notes,
    Precision,
    Request,
    Seconds,
    Share,
    Text,
    all_optional,
)
from fewphoton.schemas.choices import Mode


class Tag(Request):
    key: Annotated[Name, StringConstraints(pattern="^[^=]+$")]
    value: Text = Field(coerce_numbers_to_str=True)


class Labels(Fields):
    sample: Text = ""
    """The sample's name. It has no effect on the result."""
    notes: Notes = ""
    """For the record."""
    metadata: Many[Tag] = Field(default=[], max_length=limits.METADATA_ITEMS)


class KeptCriteria(Fields):
    """Each is passed to the designer's `Criteria` by its name."""

    closed_set: bool = False
    """Asserts that the sample is in the library."""
    precision: Precision | None = None
    """The largest standard deviation of a fraction, or of a value in its unit. Default, unless fixed: the design's."""
    expect: Text = ""
    """The chemical that the sample should be. The result then has an outcome: pass, fail or undecided."""
    max_impurity: Share | None = None
    """Go on until other library chemicals are shown to be at most this share. With expect, only then is it a pass."""


class Criteria(KeptCriteria):
    confidence: Share = 0.99
    """How sure a verdict must be. A record keeps it as `target_confidence`."""


class Position(Fields):
    x_um: Micrometres | None = None
    """With y_um, where the scanner holds the focus. Default: a beam's middle, or where a stage stands."""
    y_um: Micrometres | None = None
    """Down from the top of the scanner's field, as x_um is from its left."""
    position: Text = ""
    """In place of x_um and y_um, the name of a position in the instrument's file."""


class Pace(Fields):
    mode: Mode = "adaptive"
    """`fixed` plays the plan once, `sequential` repeats it until sure, and `adaptive` chooses each next mask."""
    max_exposure_s: Seconds | None = None
    """Give up after this much exposure. Default: 10 s, or the design's plan if that is longer."""


class KeptOptions(Pace, KeptCriteria, Position, Labels):
    """Those that a record keeps under their own names."""


class RunOptions(KeptOptions, Criteria):
    pass


class Settable(Pace, Criteria):
    """Those that say nothing of one sample."""


class RunSettings(all_optional(Settable)):  # type: ignore[misc]
    """What runs take for the options that they leave out. Null is the usual default."""
