"""A small synthetic scene of the toy's chemicals, whose every pixel is known."""

import numpy as np

from tests.service import toy

ROWS, COLUMNS = 20, 30  # not square, so that rows and columns cannot be swapped unseen
FIELD_UM = [300, 100]
SPECK = (4, 5)
NAMES = np.full((ROWS, COLUMNS), "alpha", object)
NAMES[:, 12:] = "beta"
NAMES[12:, 20:] = "gamma"
NAMES[14:, :6] = ""
NAMES[SPECK] = "gamma"
SPECTRA_HZ = np.array([toy.RATES.get(name, 0 * toy.STRANGER) for name in NAMES.ravel()])


def show(api, library_id, names=NAMES, **simulator):
    api.ok("PUT", "/instrument/simulator", {"field_um": FIELD_UM} | simulator)
    api.ok("PUT", "/instrument/sample", {"library_id": library_id, "scene": names.tolist()})


def request(design_id, **options):
    return {"design_id": design_id, "rows": ROWS, "columns": COLUMNS} | options


def names_in(api, made):
    """As NAMES. A pixel that is unknown or unsure has that word."""
    pixels = api.ok("GET", f"/maps/{made['id']}/pixels")
    others = np.array([{"empty": ""}.get(state, state) for state in pixels["states"]], object)[pixels["state"]]
    index = np.array(pixels["chemical_index"])
    return np.where(index >= 0, np.array(pixels["chemicals"], object)[index], others).reshape(pixels["rows"], -1)


def counts_for(waiting, rng):
    """What a client's own scanner would count."""
    masks, planned = np.where(waiting["masks"], 1, 0.003), waiting["next"]
    rates_hz = (masks[planned["mask"]] * SPECTRA_HZ[planned["pixel"]]).sum(1) + 200
    return rng.poisson(rates_hz * planned["dwell_s"]).tolist()


def stack_for(design, dwell_s, rng):
    rates_hz = np.where(design["masks"], 1, 0.003) @ SPECTRA_HZ.T + 200
    return rng.poisson(rates_hz * dwell_s).reshape(-1, ROWS, COLUMNS).astype(np.uint16)
