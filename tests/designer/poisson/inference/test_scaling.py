import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import multivariate_normal, norm

from fewphoton_designer.poisson.inference.scaling import fitted_scales


@pytest.mark.parametrize("true_scale", [0.6, 1.8])
def test_the_evidence_over_all_scales_against_quadrature(true_scale):
    rng = np.random.default_rng(0)
    misfit, rest = (each @ each.T + np.eye(12) for each in (3 * rng.normal(size=(12, 12)), rng.normal(size=(12, 2))))
    residuals = rng.multivariate_normal(np.zeros(12), rest + true_scale**2 * misfit)

    def density(log_scale):
        return multivariate_normal(cov=rest + np.exp(2 * log_scale) * misfit).pdf(residuals)

    (((scale,),), ((log_rest,),)) = fitted_scales(misfit[None, None], rest[None], residuals[None], 0.5, np.zeros(1))
    exact = quad(lambda x: density(x) * norm.pdf(x, 0, 0.5), -3, 3, epsabs=0)[0]
    assert np.log(density(np.log(scale))) + log_rest == pytest.approx(np.log(exact), abs=0.06)
    assert scale == pytest.approx(true_scale, rel=0.35)
