from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from fewphoton_designer.errors import InputError
from fewphoton_designer.independence import (
    all_k_independent,
    amari_index,
    cross_entropy_search,
    entropy_cost,
    fast_ica,
    geometric,
    greedy_swaps,
    hinton_svg,
    normalised_cut,
    separate,
    spherical,
)
from tests.benchmarks.isa_paper import SOURCES, mixed


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", SOURCES)
def test_separates_the_posters_sources(rng, name):
    observations, mixing = mixed(SOURCES[name](7, 10_000, rng), rng)
    found = separate(observations, [7, 7])
    assert amari_index(found.unmixing @ mixing, [7, 7]) < 0.06
    assert found.independent
    assert found.within > 20 * found.between
    assert np.cov((observations @ found.unmixing.T).T) == pytest.approx(np.eye(14), abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"entropy": "neighbours", "search": "greedy"}, {"dependence": "kcca"}])
def test_unequal_groups_come_in_the_order_asked_for_in_any_units(rng, options):
    groups = [geometric("sphere", 3, 3000, rng), rng.exponential(size=(3000, 1)), spherical("lognormal", 2, 3000, rng)]
    observations, mixing = mixed(groups, rng)
    units = np.logspace(-6, 6, 6)
    product = separate((observations + 50) * units, [3, 1, 2], **options).unmixing * units @ mixing
    owner = np.array([0, 0, 0, 1, 2, 2])
    assert np.abs(product[owner[:, None] != owner]).max() < 0.15


def test_projections_do_not_regroup_signals_by_their_shape(rng):
    def pair():
        scale = 1 + 0.5 * rng.random(20_000)
        return np.column_stack([scale * rng.laplace(size=20_000) ** 3, scale**3 * rng.choice([-1, 1], 20_000)])

    observations, mixing = mixed([pair(), pair()], rng)
    assert amari_index(separate(observations, [2, 2]).unmixing @ mixing, [2, 2]) < 0.05


def test_a_false_optimum_of_fast_ica_is_left_behind():
    rng = np.random.default_rng(7)
    observations, mixing = mixed(SOURCES["broken line and edges"](20, 5000, rng), rng)
    shares_of_the_line = np.sum((fast_ica(observations) @ mixing)[:, :20] ** 2, axis=1)
    assert np.sum(shares_of_the_line > 0.5) == 21  # The first attempt gives the line one row too many.
    assert amari_index(separate(observations, [20, 20]).unmixing @ mixing, [20, 20]) < 0.05


def test_ncut_puts_each_cluster_in_the_slot_of_its_size(rng):
    sizes = [3, 1, 5, 2, 4]
    for _ in range(30):
        truth = rng.permutation(np.repeat(range(5), sizes))
        ties = (truth[:, None] == truth) * rng.choice([100, 3000], 5)[truth] * rng.uniform(0.3, 1, (15, 15))
        graph = np.triu(ties + rng.chisquare(1, (15, 15)), 1)
        assert list(normalised_cut(graph + graph.T, sizes, rng)) == list(truth)


def test_wrong_sizes_are_reported(rng):
    observations, _ = mixed(SOURCES["spherical"](3, 5000, rng), rng)
    assert not separate(observations, [2, 4]).independent


def test_cross_entropy_solves_all_4_independent_where_ncut_fails(rng):
    observations, mixing = mixed([all_k_independent(4, 5000, rng) for _ in range(2)], rng)
    errors = [amari_index(separate(observations, [5, 5], search=s).unmixing @ mixing, [5, 5]) for s in ("auto", "ncut")]
    assert errors[0] < 0.05 < 0.3 < errors[1]


def test_greedy_swaps_on_the_ensemble_alone_find_spherical_groups(rng):
    sources = np.hstack(SOURCES["spherical"](4, 5000, rng))
    found = greedy_swaps(entropy_cost(sources / sources.std(axis=0)), np.arange(8) % 2)
    assert list(found == found[0]) == [True] * 4 + [False] * 4


def test_cross_entropy_learns_its_way_through_too_many_groupings_to_try(rng):
    truth = rng.permutation(np.repeat([0, 1, 2], 6))  # one of 2.9 million

    def cost(grouping):
        return np.sum((grouping[:, None] == grouping) != (truth[:, None] == truth))

    assert cost(cross_entropy_search(cost, np.sort(truth), rng)) == 0


def test_sources_have_their_shapes(rng):
    assert np.linalg.norm(geometric("sphere", 4, 50, rng), axis=1) == pytest.approx(1)
    assert not np.ptp(np.abs(geometric("diagonals", 4, 50, rng)), axis=1).any()
    assert (np.count_nonzero(geometric("edges", 4, 50, rng) % 1, axis=1) == 1).all()
    assert (np.diff(geometric("broken_line", 4, 50, rng)) <= 0).all()
    digits = all_k_independent(3, 2000, rng)
    assert {len(np.unique(digits[:, chosen], axis=0)) for chosen in [*combinations(range(4), 3), range(4)]} == {27}


def test_amari_index_at_known_points():
    swapped = np.kron([[0, 1], [1, 0]], [[1, 2], [-2, 4]])  # blocks of norm 5
    assert amari_index(swapped, [2, 2]) == 0
    assert amari_index(swapped + np.diag([0.3, 0.4, 0, 0]), [2, 2]) == pytest.approx(0.05)
    assert amari_index(np.ones((6, 6)), [2, 2, 2]) == pytest.approx(1)


def test_hinton_squares_show_sign_and_magnitude():
    paths = {part.get("fill"): part.get("d") for part in ElementTree.fromstring(hinton_svg([[4, 0], [0, -1]]))}
    assert paths["#fff"] == "M0.05 0.05h0.90v0.90h-0.90z"
    assert "h0.45v0.45" in paths["#000"]


@pytest.mark.parametrize(
    ("spoil", "sizes", "cause"),
    [
        (lambda table: table, [2, 3], "add up to 5"),
        (lambda table: table, [4], "at least two"),
        (lambda table: table, [5, -1], "positive"),
        (lambda table: table[:20], [2, 2], "10 observations"),
        (lambda table: table * [1, 1, 0, 1], [2, 2], "Signal 3 never changes"),
        (lambda table: table[:, [0, 1, 2, 2]], [2, 2], "combination of others"),
    ],
)
def test_bad_input_names_its_cause(rng, spoil, sizes, cause):
    with pytest.raises(InputError, match=cause):
        separate(spoil(rng.random((100, 4))), sizes)
