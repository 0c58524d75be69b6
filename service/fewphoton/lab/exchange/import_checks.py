"""Whether arrays from a user's file are a model and a design that work."""

from collections.abc import Collection
from dataclasses import asdict, fields

import numpy as np

from fewphoton import limits
from fewphoton.lab.design.designs import confusions
from fewphoton.lab.instrument.hardware import for_designer
from fewphoton.store import DesignRecord, ModelRecord
from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError

# Each array's type and axes. An axis of one name has one length throughout.
_SHAPES = {
    "priors": "float64 chemicals",
    "edges_cm1": "float64 edges",
    "usable": "bool channels",
    "spectra_hz": "float64 chemicals channels",
    "own_hz": "float64 candidates channels",
    "steady_hz": "float64 chemicals channels",
    "backgrounds_hz": "float64 backgrounds channels",
    "brightness_log_sd": "float64 candidates",
    "background_log_mean": "float64 candidates backgrounds",
    "background_log_cov": "float64 backgrounds backgrounds",
    "directions_hz": "float64 candidates directions channels",
    "roughness_hz": "float64 candidates channels",
    "wide_directions_hz": "float64 candidates wide_directions channels",
    "wide_roughness_hz": "float64 candidates channels",
    "bank": "bool bank channels",
    "dwell_s": "float64 plan",
    "sorting_dwell_s": "float64 sorting",
    "check_masks": "int64 checked checks",
    "check_dwell_s": "float64 checked checks",
}
_NOT_NEGATIVE = ("priors", "own_hz", "brightness_log_sd", "roughness_hz", "sorting_dwell_s", "check_dwell_s")


def require(sound: object, what: str) -> None:
    if not sound:
        raise InputError(f"{what} is wrong")


def check(
    about_model: ModelRecord,
    about_design: DesignRecord,
    library_chemicals: Collection[str],
) -> None:
    """Raises InputError, or whatever the designer does when it meets nonsense."""
    model, design = poisson.Model.from_arrays(about_model.packed), poisson.Design.from_arrays(about_design.packed)
    chemicals, channels, plan = about_model.n_chemicals, about_model.channels, about_design.n_masks
    require(bool(chemicals) != bool(model.calibration) == (model.task == "predict"), "the task")
    require(0 <= chemicals <= limits.CHEMICALS and 0 < channels <= limits.CHANNELS, "the model's size")
    require(chemicals * channels <= limits.MODEL_VALUES, "the model's size")
    lengths = {"chemicals": chemicals, "candidates": chemicals + 1, "channels": channels, "edges": channels + 1}
    lengths |= {"plan": plan, "bank": about_design.bank_size}
    for name, array in (vars(model) | vars(design)).items():
        if name in _SHAPES:
            dtype, *axes = _SHAPES[name].split()
            shape = tuple(lengths.setdefault(axis, length) for axis, length in zip(axes, array.shape, strict=False))
            require((array.dtype, array.ndim, array.shape) == (dtype, len(axes), shape), f"the shape of {name}")
            require(name not in _NOT_NEGATIVE or (array >= 0).all(), f"a value of {name}")
    for field in fields(model):
        require(field.type is not float or 0 <= getattr(model, field.name) < np.inf, field.name)
    require(len(set(model.chemicals) & set(library_chemicals)) == len(model.chemicals) == chemicals, "a chemical")
    require(model.task == about_model.task == about_design.task, "the task")
    require(np.isclose(model.priors.sum(), bool(chemicals)), "a value of priors")
    require((np.diff(model.edges_cm1) > 0).all(), "the order of edges_cm1")
    require(set(about_model.excluded_channels) <= set(np.flatnonzero(~model.usable)), "excluded_channels")
    require(0 <= model.blank_count <= len(model.backgrounds_hz), "blank_count")
    require(0 <= model.wing_count <= len(model.backgrounds_hz) - model.blank_count, "wing_count")
    require(0 < plan <= len(design.bank) and (design.dwell_s > 0).all(), "a value of dwell_s")
    require(np.isclose(design.dwell_s.sum(), about_design.exposure_s, atol=0), "exposure_s")
    require(about_design.exposure_s <= limits.EXPOSURE_S * (1 + 1e-9), "exposure_s")
    require(np.isin(design.check_masks, np.arange(len(design.bank))).all(), "a value of check_masks")
    if known := model.calibration:
        named = {(each.property, each.unit) for each in (about_model, about_design)}
        require(named == {(known.property, known.unit)}, "the property")
        require(known.low <= known.mean <= known.high and known.spread > 0 and known.samples > 0, "the calibration")
    confusions(design.score, model.chemicals)
    _rehearse(model, design, about_design)


def _rehearse(model: poisson.Model, design: poisson.Design, about: DesignRecord) -> None:
    """The first trip of a run in each mode, on the first chemical."""
    detector, timing = for_designer(about)
    for mode in ("fixed", "adaptive"):
        run = poisson.Measurement(model, design, detector, timing, mode, poisson.Criteria(), limits.EXPOSURE_S)
        if (trip := run.next_exposures()) is not None:
            run.record(trip, np.rint(np.maximum(design.bank[trip.mask] @ model.mean_hz[0], 0) * trip.dwell_s))
        run.next_exposures()
        numbers = (value for value in asdict(run.result()).values() if isinstance(value, float | np.ndarray))
        require(all(np.isfinite(value).all() for value in numbers), "the model's answer to a trial run")
