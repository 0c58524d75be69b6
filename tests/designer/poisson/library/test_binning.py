import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.errors import InputError
from tests.designer.poisson.made_up import EDGES, SHIFT, SPECTRA, library

CHANNELS = poisson.Channels(EDGES)


def test_rebinning_keeps_the_area_of_a_band_narrower_than_a_channel():
    uneven = 300 + 1600 * np.linspace(0, 1, 4000) ** 1.3
    binned = poisson.rebin(uneven, np.exp(-0.5 * ((uneven - 1003) / 2) ** 2), EDGES)
    assert binned.sum() * np.diff(EDGES)[0] == pytest.approx(2 * np.sqrt(2 * np.pi), rel=1e-3)
    assert EDGES[binned.argmax()] < 1003 < EDGES[binned.argmax() + 1]


@pytest.mark.parametrize(
    ("spectra", "options", "cause"),
    [
        (library({"a": SPECTRA["a"]}), {"task": "quantify"}, "at least 2 chemicals"),
        (library(), {"priors": {"a": 0}}, "would have none"),
        (library(), {"priors": {"a": 1, "z": 1}}, "no spectrum labelled 'z'"),
        (library(shift_cm1=SHIFT + 2000), {}, "outside most of the instrument's range"),
        (library({**SPECTRA, "e": -SPECTRA["a"]}), {}, "'e' has no light"),
        (library({**SPECTRA, "e": SPECTRA["a"] * np.nan}), {}, "finite"),
    ],
)
def test_what_cannot_make_a_model_is_refused(spectra, options, cause):
    with pytest.raises(InputError, match=cause):
        poisson.check_library(spectra, CHANNELS, poisson.ModelOptions(**options))
