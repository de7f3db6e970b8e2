from dataclasses import replace

import gemmi
import numpy as np
import pytest
from scipy import integrate, stats
from scipy.spatial.transform import Rotation

from benchmarks.experiment.made_crystals import close_pairs, displacement, make_crystal, shaken, turned
from funnelfold.experiment.mr import placing
from funnelfold.experiment.mr.b_column import BColumn, with_b_factors
from funnelfold.experiment.mr.body import Body
from funnelfold.experiment.mr.contents import Contents
from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.likelihood import Likelihood, Placement, Scatterer, scattering
from funnelfold.experiment.mr.normalisation import normalise, posterior_moments
from funnelfold.experiment.mr.packing import clashes
from funnelfold.experiment.mr.placing import Solution
from funnelfold.experiment.mr.rigid_body import refine
from funnelfold.experiment.mr.rotation import rotation_map
from funnelfold.experiment.mr.search import search
from funnelfold.experiment.mr.symmetry import both_hands, fractionaliser, look_alikes
from funnelfold.experiment.mr.verdict import verdict, z_score
from funnelfold.formats.crystal_files import gemmi_model
from funnelfold.formats.reflections import Reflections
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL, Dispatcher


@pytest.fixture(autouse=True)
def shorter_deep_searches(monkeypatch):
    monkeypatch.setattr(placing, "MOST_ORIENTATIONS", 100)


@pytest.fixture(scope="module")
def other():
    library = Library.packaged()
    return library.structure(library.index("2hujA"))


def measured(made, rng, group=None, resolution=2.8, share=1.0, **options):
    indices, intensities, sigmas = made.intensities(resolution, rng, **options)
    order = np.argsort(made.cell.calculate_1_d2_array(indices))
    order = order[rng.random(len(order)) < share]
    group = gemmi.SpaceGroup(group) if group else made.group
    data = Reflections(made.cell, group, indices[order], intensities[order], sigmas[order], True)
    return Crystal.prepare(normalise(data))


def body(chain, crystal):
    return Body.prepare(with_b_factors([chain])[0], len(chain), crystal.resolution)


def solved(crystal, chains, rng, copies=1, dispatcher=SERIAL):
    bodies = [body(turned([shaken(chain, 0.6, rng)], rng)[0], crystal) for chain in chains]
    solution = search(crystal, bodies, Contents.estimate(crystal, bodies, copies), dispatcher)
    return solution, verdict(solution, z_score(solution, rng))


def error(made, solution):
    pairs = [
        [(each.ca, chain.ca) for chain in made.chains if len(chain) == len(each.ca)]
        for each in solution.placements
    ]
    return displacement(made.cell, made.group, pairs)


@pytest.fixture(scope="module")
def true_placement(protein):
    rng = np.random.default_rng(0)
    made = make_crystal([protein], "P 31 2 1", rng)
    crystal = measured(made, rng)
    own = body(made.chains[0], crystal)
    return made, crystal, Placement(own, own.axes, own.centre, 0.9, 0.5)


@pytest.mark.parametrize(
    ("group", "labelled", "options"),
    [
        ("P 1", None, {}),
        ("P 1 21 1", None, {"anisotropy": 80, "noise": 3, "share": 0.6, "resolution": 2.3}),
        ("C 1 2 1", None, {}),
        ("R 3", None, {}),
        ("P 43 21 2", "P 41 21 2", {}),
        ("P 21 21 21", "P 2 2 2", {}),
        ("I 2 3", None, {}),
    ],
)
def test_a_search_finds_the_molecule_and_its_space_group(protein, group, labelled, options):
    rng = np.random.default_rng(1)
    made = make_crystal([protein], group, rng)
    solution, word = solved(measured(made, rng, labelled, **options), [protein], rng)
    assert (word, solution.crystal.group.hm) == ("solved", group)
    assert error(made, solution) < 0.8


def test_copies_and_components_share_one_origin_whatever_the_threads(protein, other):
    made = make_crystal([protein, other], "P 1 21 1", np.random.default_rng(2))
    crystal = measured(made, np.random.default_rng(2))
    (solution, word), (again, _) = (
        solved(crystal, [protein, other], np.random.default_rng(2), 1, Dispatcher(threads))
        for threads in (1, 3)
    )
    assert (word, len(solution.placements)) == ("solved", 2)
    assert error(made, solution) < 0.8
    assert again.llg == solution.llg


def test_parallel_copies_are_found_as_a_pair_and_do_not_flatter_a_wrong_model(protein):
    rng, offset = np.random.default_rng(3), np.array([0.5, 0.03, 0.46])
    made = make_crystal([protein], "P 1 21 1", rng, offset)
    crystal = measured(made, rng)
    found = crystal.source.translation.offset
    assert np.abs(found - found.round()) == pytest.approx(offset, abs=0.01)
    solution, word = solved(crystal, [protein], rng, copies=2)
    assert (word, len(solution.placements)) == ("solved", 2)
    assert error(made, solution) < 1
    scrambled = shaken(protein, 5, rng)
    assert solved(crystal, [scrambled], rng, copies=2)[1] == "unsolved"


def test_an_unrelated_model_and_shuffled_data_are_unsolved(protein, other):
    rng = np.random.default_rng(4)
    crystal = measured(make_crystal([other], "P 21 21 21", rng), rng)
    assert crystal.source.translation is None
    assert solved(crystal, [protein], rng)[1] == "unsolved"
    shuffled = replace(crystal.source, amplitudes=rng.permutation(crystal.source.amplitudes))
    assert solved(replace(crystal, source=shuffled), [other], rng)[1] == "unsolved"


def test_a_copy_that_is_not_there_is_not_placed(protein):
    rng = np.random.default_rng(5)
    made = make_crystal([protein], "P 1 21 1", rng)
    roomy = replace(made, cell=gemmi.UnitCell(*np.multiply(made.cell.parameters, [1.3, 1.3, 1.3, 1, 1, 1])))
    assert len(solved(measured(roomy, rng), [protein], rng, copies=2)[0].placements) == 1


def test_structure_factors_agree_with_direct_summation(true_placement):
    made, crystal, placement = true_placement
    structure = gemmi.Structure()
    structure.cell, structure.spacegroup_hm = made.cell, made.group.hm
    structure.add_model(gemmi_model(made.chains))
    structure.setup_cell_images()
    calculator, chosen = gemmi.StructureFactorCalculatorX(structure.cell), slice(100, None, 10)
    indices = crystal.source.data.indices[crystal.used][chosen].tolist()
    exact = np.array([calculator.calculate_sf_from_model(structure[0], each) for each in indices])
    ours = scattering(crystal, [placement])[0][chosen]
    assert np.average(np.cos(np.angle(ours / exact)), weights=np.abs(ours)) > 0.995


def test_the_llg_is_the_log_ratio_of_rice_to_wilson(true_placement):
    _, crystal, placement = true_placement
    factors, explained = scattering(crystal, [placement])
    observed, mean, variance = crystal.amplitudes.astype(float), np.abs(factors), 1 - explained.astype(float)
    width = np.sqrt(variance / 2)
    acentric = stats.rice.logpdf(observed, mean / width, scale=width) - stats.rayleigh.logpdf(
        observed, scale=0.5**0.5
    )
    centric = stats.foldnorm.logpdf(
        observed, mean / variance**0.5, scale=variance**0.5
    ) - stats.halfnorm.logpdf(observed)
    usable = observed > 0
    expected = np.where(crystal.centric, centric, acentric)[usable].sum()
    assert Likelihood(crystal, explained * usable).gains((factors * usable)[None])[0] == pytest.approx(
        expected, rel=1e-3
    )


def test_z_agrees_with_independent_random_placements(true_placement):
    made, crystal, placement = true_placement
    (placement,), llg = refine(crystal, [placement])
    rng, likelihood = np.random.default_rng(0), Likelihood(crystal, scattering(crystal, [placement])[1])
    poses = zip(Rotation.from_quat(rng.normal(size=(300, 4))).as_matrix(), rng.random((300, 3)), strict=True)
    copies = (
        replace(placement, rotation=turn, centre=np.array(made.cell.orth.mat) @ at) for turn, at in poses
    )
    gains = likelihood.gains(np.array([scattering(crystal, [each])[0] for each in copies]))
    assert z_score(Solution(crystal, (placement,), llg), rng) == pytest.approx(
        (llg - gains.mean()) / gains.std(), rel=0.2
    )


def test_the_rotation_map_follows_the_sum_that_it_stands_for(true_placement):
    _, crystal, placement = true_placement
    scatterer = Scatterer(crystal, placement.body, 0.9, 0.8)
    slopes = crystal.amplitudes**2 - 1
    heights = rotation_map(scatterer, slopes)
    points = np.random.default_rng(0).integers(heights.shape, size=(60, 3))
    rotations = Rotation.from_euler("ZXZ", points * 2 * np.pi / len(heights)).as_matrix()
    direct = [
        (np.abs(scatterer.readings(each) * scatterer.scale) ** 2).sum(axis=0) @ slopes for each in rotations
    ]
    assert np.corrcoef(heights[*points.T], direct)[0, 1] > 0.85


def test_refinement_returns_a_displaced_model_and_measures_its_error(true_placement):
    made, crystal, _ = true_placement
    own = body(shaken(made.chains[0], 0.9, np.random.default_rng(0)), crystal)
    turn = Rotation.from_rotvec([2, -2, 2], degrees=True).as_matrix()
    (found,), _ = refine(crystal, [Placement(own, turn @ own.axes, own.centre + 0.4, 0.7, 0.6)])
    assert np.abs(found.centre - own.centre).max() < 0.2
    assert Rotation.from_matrix(found.rotation @ own.axes.T).magnitude() < np.radians(1.2)
    assert found.rms == pytest.approx(0.9, abs=0.25)


@pytest.mark.parametrize("group", ["P 1", "C 1 2 1", "P 61"])
def test_pack_counts_every_close_pair_once(protein, group):
    rng = np.random.default_rng(6)
    made = make_crystal([protein], group, rng)
    crystal = measured(made, rng, resolution=3.2)
    own, to_space = body(protein, crystal), np.linalg.inv(fractionaliser(made.cell))
    turns = Rotation.from_quat(rng.normal(size=(2, 4))).as_matrix()
    copies = [Placement(own, turn, to_space @ rng.uniform(-2, 2, 3), 0.4, 1) for turn in turns]
    expected = close_pairs(made.cell, made.group, [each.ca for each in copies], 3)
    assert expected > 0
    assert clashes(crystal, copies) == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(("intensity", "sigma"), [(-2, 1), (0.1, 0.3), (3, 0.1), (-40, 20)])
@pytest.mark.parametrize("centric", [False, True])
def test_posterior_moments_agree_with_integration(intensity, sigma, centric):
    prior = stats.halfnorm.pdf if centric else stats.rayleigh(scale=0.5**0.5).pdf
    e = np.linspace(0, 7, 7001)
    moments = integrate.trapezoid(
        e ** np.array([[0], [1], [2], [4]]) * prior(e) * stats.norm.pdf(intensity, e**2, sigma)
    )
    found = posterior_moments(np.array([intensity], float), np.array([sigma], float), np.array([centric]))
    assert found[:, 0] == pytest.approx(moments[1:] / moments[0], rel=0.01)


def test_normalising_finds_the_anisotropy_and_distrusts_noise(protein):
    rng = np.random.default_rng(7)
    made = make_crystal([protein], "P 21 21 21", rng)
    plain = measured(made, rng, resolution=2.2, noise=0.01).source
    source = measured(made, rng, resolution=2.2, anisotropy=100, noise=0.5).source
    along = (source.data.indices @ fractionaliser(made.cell))[:, 2] ** 2
    assert np.median(np.abs(np.log(source.expected / plain.expected) + 100 * along / 2)) < 0.1
    assert (
        np.median(source.reliability[along > 0.13]) < 0.5 < 0.9 < np.median(source.reliability[along < 0.03])
    )


def test_space_groups_that_the_data_cannot_tell_apart():
    assert [each.hm for each in both_hands(gemmi.SpaceGroup("P 61 2 2"))] == ["P 61 2 2", "P 65 2 2"]
    assert len(both_hands(gemmi.SpaceGroup("I 41"))) == 1
    counts = {
        name: len(look_alikes(gemmi.SpaceGroup(name))) for name in ("P 1", "C 2", "P 21", "P 2 2 2", "P 6")
    }
    assert counts == {"P 1": 0, "C 2": 0, "P 21": 1, "P 2 2 2": 7, "P 6": 5}


def with_column(protein, by_exposure, per_atom=False):
    exposure = np.linalg.norm(protein.ca - protein.ca.mean(axis=0), axis=1)
    values = np.interp(exposure, [exposure.min(), exposure.max()], by_exposure)[:, None] * np.ones(14)
    return replace(protein, b_factors=(values * (1 - 0.002 * per_atom * np.arange(14))).astype(np.float32))


@pytest.mark.parametrize(
    ("values", "per_atom", "meaning"),
    [
        ((95, 55), False, BColumn.PLDDT),
        ((0.95, 0.55), True, BColumn.PLDDT),
        ((0.3, 0.9), False, BColumn.ERROR),
        ((0.4, 6), False, BColumn.ERROR),
        ((55, 95), True, BColumn.B_FACTOR),
        ((20, 20), False, BColumn.IGNORE),
    ],
)
def test_the_b_column_is_recognised(protein, values, per_atom, meaning):
    assert with_b_factors([with_column(protein, values, per_atom)])[1] == meaning


def test_plddt_becomes_b_factors_and_trims(protein):
    plddt = np.where(np.arange(len(protein)) < 10, 69, 95).astype(np.float32)[:, None] * np.ones(
        14, np.float32
    )
    (kept,), _ = with_b_factors([replace(protein, b_factors=plddt)], BColumn.PLDDT)
    assert (kept.sequence, kept.labels.numbers[0]) == (protein.sequence[10:], protein.labels.numbers[10])
    assert kept.b_factors[0, 1] == pytest.approx(8.01, abs=0.01)  # 8π²/3 times (1.5/e)²
    (half,), _ = with_b_factors([with_column(protein, (60, 30))], BColumn.PLDDT)
    assert len(half) == pytest.approx(len(protein) / 2, abs=1)
    assert len(with_b_factors([with_column(protein, (60, 30))], BColumn.PLDDT, trim=False)[0][0]) == len(
        protein
    )
