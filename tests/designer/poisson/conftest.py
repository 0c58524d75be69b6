import pytest

from fewphoton_designer import poisson
from tests.designer.poisson.made_up import DETECTOR, TIMING, learn


@pytest.fixture(scope="session")
def model():
    return learn()


@pytest.fixture(scope="session")
def design(model):
    return poisson.design_masks(model, DETECTOR, TIMING, poisson.DesignGoal())
