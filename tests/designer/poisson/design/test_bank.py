import numpy as np
import pytest

from fewphoton_designer.poisson.design.bank import Beliefs
from tests.designer.poisson.made_up import finite_differences

CHANCES = np.array([[0.2, 0.7, 0.1], [0.45, 0.15, 0.4]])
BRIGHTNESS = np.array([[1.3, 0.8, 1.0], [0.5, 0.6, 0.9]])
RATES_HZ = np.array([[40.0, 90.0, 15.0], [70.0, 20.0, 55.0]])


def by_definition(chances, rates_hz):
    """The leader diverges from the mean of its rivals, and each rival from the mean of all."""
    top = chances == chances.max()
    against = np.where(top, np.average(rates_hz[~top], weights=chances[~top]), chances @ rates_hz)
    return chances @ (rates_hz * np.log(rates_hz / against) - rates_hz + against)


@pytest.mark.parametrize("row", [0, 1])
def test_evidence_rates_and_their_slopes(row):
    beliefs = Beliefs(CHANCES, BRIGHTNESS)
    slopes, nats_hz = beliefs.slopes(RATES_HZ)

    def exact(rates_hz):
        return by_definition(CHANCES[row], BRIGHTNESS[row] * rates_hz)

    assert nats_hz[row] == pytest.approx(exact(RATES_HZ[row]))
    assert beliefs.evidence_rates_hz(RATES_HZ.T)[row, row] == pytest.approx(exact(RATES_HZ[row]))
    assert slopes[row] == pytest.approx(finite_differences(exact, RATES_HZ[row]), abs=1e-6)
