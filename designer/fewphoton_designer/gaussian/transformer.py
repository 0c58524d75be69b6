"""The design as a scikit-learn transformer. Importing this module needs the `analysis` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.arrays import Floats
from fewphoton_designer.gaussian.climb import Constraint
from fewphoton_designer.gaussian.design import design_from_samples
from fewphoton_designer.tables import scikit_learn

base, validation = scikit_learn("base"), scikit_learn("utils.validation")


class ITMProjection(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, base.BaseEstimator):  # type: ignore[misc,name-defined]
    """Supervised linear features with the largest I(class; features) − β I(input; features).

    After `fit`, `projection_` is the design and `components_` the matrix that `transform` applies. For β > 0 that
    is the reduced matrix, which may have fewer than `n_components` rows.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        beta: float = 0.0,
        constraint: Constraint = "energy",
        n_gaussians: int = 5,
        noise: ArrayLike | None = None,
        steps: int = 300,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.beta = beta
        self.constraint = constraint
        self.n_gaussians = n_gaussians
        self.noise = noise
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        samples, labels = validation.validate_data(self, X, y, ensure_min_samples=2)
        scikit_learn("utils.multiclass").check_classification_targets(labels)
        self.projection_ = design_from_samples(
            samples,
            labels,
            self.n_components,
            self.beta,
            self.constraint,
            components=self.n_gaussians,
            noise=self.noise,
            steps=self.steps,
            seed=validation.check_random_state(self.random_state).randint(2**31 - 1),
        )
        self.components_ = self.projection_.reduced if self.beta > 0 else self.projection_.matrix
        self._n_features_out = len(self.components_)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        validation.check_is_fitted(self)
        return np.asarray(validation.validate_data(self, X, reset=False) @ self.components_.T)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
