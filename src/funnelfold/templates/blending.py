"""Templates as spatial restraints: each adds a peak to the distributions of the distances and angles.

A small network sets each peak's weight and width. The prior is the geometry network's prediction, or without
one what is usual between residues so far apart in the sequence.
"""

from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funnelfold.evidence.small_networks import Weights, load_weights, perceptron
from funnelfold.protein.geometry import OMEGA, PHI, PSI
from funnelfold.protein.local_structure import SECONDARY_STATES, TORSION_BINS, LocalStructure
from funnelfold.protein.pair_geometry import (
    BIN_COUNTS,
    BOND_EDGES,
    LEAST_CLOSENESS,
    ORIENTED,
    ORIENTED_WITHIN,
    PairGeometry,
    bin_shapes,
)
from funnelfold.protein.residues import PROLINE, residue_types
from funnelfold.protein.structure import Floats
from funnelfold.templates.claims import CENTRES, DIRECTED, Claims, gap_nearness, make_claims
from funnelfold.templates.probe import Probe
from funnelfold.templates.template import Hit

WEIGHTS = Path(__file__).with_name("blending.npz")
SEPARATIONS = np.array([2, 3, 4, 5, 6, 8, 12, 24, 48])  # from which each row of a background holds
MEASURES = tuple(BIN_COUNTS)
TORSION_SPREAD = np.radians(14)
TORSION_SHARE = 0.6  # of a residue's say in the distances, that it has in the torsions


def _squared_offsets(name: str) -> Floats:
    """(bins, bins) in Å for distances, and in bins for angles."""
    count = BIN_COUNTS[name]
    centres = {"cb": CENTRES, "ca": CENTRES, "bond": bin_shapes(BOND_EDGES)[0]}.get(name, np.arange(count))
    offsets = np.abs(centres[:, None] - centres)
    return (np.minimum(offsets, count - offsets) if name in ("twist", "bearing") else offsets).astype(
        np.float32
    ) ** 2


SQUARED_OFFSETS = {name: _squared_offsets(name) for name in MEASURES}


def peak(outputs: Any, name: str, prior: Any, squared_offsets: Any, arrays: ModuleType = np) -> Any:
    """What a claim adds to a prior (..., bins). `outputs` (..., 3 measures) are the network's."""
    first = 3 * MEASURES.index(name)
    weight, width, deference = (outputs[..., first + k, None].clip(-12, 12) for k in range(3))
    tempered = arrays.log(prior + 1e-5) / (1 + arrays.exp(-deference))
    return arrays.exp(weight + tempered) / (1 + squared_offsets * arrays.exp(-2 * width)) ** 2


def background(weights: Weights, name: str, pairs: NDArray) -> Floats:
    usual = weights[f"usual_{name}"][np.digitize(pairs[:, 1] - pairs[:, 0], SEPARATIONS)]
    return np.stack([usual, usual], axis=1) if name in DIRECTED else usual


def make_prior(probe: Probe, hits: list[Hit], weights: Weights) -> PairGeometry:
    """The predicted geometry, and the background for any other pair that a hit covers."""
    covered, known = np.zeros((len(probe), len(probe)), bool), probe.geometry
    for hit in hits:
        covered[np.ix_(hit.query, hit.query)] = True
    if known is not None:
        covered[*known.pairs.T] = False
    pairs = np.argwhere(np.triu(covered, 1)).astype(np.int32)
    added = {name: background(weights, name, pairs[: 0 if name in ORIENTED else None]) for name in MEASURES}
    if known is None:
        return PairGeometry(len(probe), pairs, close=np.empty(0, np.intp), **added)
    if not len(pairs):
        return known
    cb, ca = np.concatenate([known.cb, added["cb"]]), np.concatenate([known.ca, added["ca"]])
    return replace(known, pairs=np.concatenate([known.pairs, pairs]), cb=cb, ca=ca)


def oriented_prior(prior: PairGeometry, name: str, rows: NDArray, weights: Weights) -> Floats:
    chances, predicted = background(weights, name, prior.pairs[rows]), np.isin(rows, prior.close)
    chances[predicted] = getattr(prior, name)[prior.close.searchsorted(rows[predicted])]
    return chances


class _Posterior:
    """One measure's distributions, while the claims are added."""

    def __init__(self, name: str, prior: Floats) -> None:
        self.name, self.prior, self.total = name, prior, prior.copy()

    def add(self, rows: NDArray, bins: NDArray, outputs: Floats) -> Floats:
        """Returns the claim's mass."""
        outputs = outputs[:, None] if self.name in DIRECTED else outputs
        added = peak(outputs, self.name, self.prior[rows], SQUARED_OFFSETS[self.name][bins])
        self.total[rows] += added
        return added.sum(axis=-1)

    def normalise(self) -> Floats:
        """Returns the masses before."""
        masses = self.total.sum(axis=-1)
        self.total /= masses[..., None]
        return masses

    def insist(self, rows: NDArray, bins: NDArray, shares: NDArray, spread: float) -> None:
        """Give a claim at least these shares, whatever the network makes of it."""
        shapes = np.exp(-SQUARED_OFFSETS[self.name] / np.float32(2 * spread**2))
        claimed = (shapes / shapes.sum(axis=1, keepdims=True))[bins]
        shares = shares.reshape(-1, *(1,) * (claimed.ndim - 1)).astype(np.float32)
        self.total[rows] += shares * (claimed - self.total[rows])


def _insistence(hit: Hit, sequence: str) -> tuple[NDArray[np.float64], float]:
    """Each aligned residue's least share, and a distance's spread: Chothia and Lesk's (1986) core RMSD."""
    differing = 1 - hit.identity(sequence)
    doubts = min(1, 10 * differing) * gap_nearness(hit)
    return hit.insistence * (1 - doubts), 0.4 * np.exp(1.87 * differing)


def _blend_measure(
    posterior: _Posterior, placed: list[tuple[Claims, Floats]], places: NDArray, sequence: str
) -> list[NDArray]:
    """`places` holds the posterior's row for each of the prior's, or -1. Returns each claim's shares."""
    name, masses = posterior.name, []
    kept = [(places[x.rows] >= 0) & (x.close | (name not in ORIENTED)) for x, _ in placed]
    for (claims, outputs), used in zip(placed, kept, strict=True):
        masses.append(posterior.add(places[claims.rows[used]], claims.bins[name][used], outputs[used]))
    totals = posterior.normalise()
    for (claims, _), used in sorted(zip(placed, kept, strict=True), key=lambda x: x[0][0].hit.insistence):
        if claims.hit.insistence:
            shares, spread = _insistence(claims.hit, sequence)
            rows, least = places[claims.rows[used]], shares[claims.ends[:, used]].min(axis=0)
            posterior.insist(rows, claims.bins[name][used], least, spread * (1.5 if name in ORIENTED else 1))
    return [
        mass / totals[places[x.rows[used]]] for mass, (x, _), used in zip(masses, placed, kept, strict=True)
    ]


def _blend_local(local: LocalStructure, hit: Hit, shares: NDArray, sequence: str) -> LocalStructure:
    """Move these shares of each aligned residue's probabilities to where the template has it."""
    torsions, secondary, cis = local.torsions.copy(), local.secondary.copy(), local.cis.copy()
    query, subject, shares = hit.query[hit.inside], hit.subject[hit.inside], shares[hit.inside]
    centres = (np.arange(TORSION_BINS) + 0.5) * 2 * np.pi / TORSION_BINS - np.pi
    phi, psi = (
        np.exp((np.cos(centres - hit.template.torsions[subject, angle, None]) - 1) / TORSION_SPREAD**2)
        for angle in (PHI, PSI)
    )
    claimed = phi[:, :, None] * psi[:, None] * np.sqrt(torsions[query])
    claimed /= claimed.sum(axis=(1, 2), keepdims=True)
    torsions[query] += shares[:, None, None] * (claimed - torsions[query])
    states = np.eye(len(SECONDARY_STATES))[hit.template.secondary[subject]]
    secondary[query] += shares[:, None] * (states - secondary[query])
    is_cis = (np.cos(hit.template.torsions[subject - 1, OMEGA]) > 0) & (
        residue_types(sequence)[query] == PROLINE
    )
    cis[query] += shares * (is_cis - cis[query])
    return replace(local, torsions=torsions, secondary=secondary, cis=cis)


def blend_templates(
    probe: Probe, hits: list[Hit], weights: Weights | None = None
) -> tuple[PairGeometry, LocalStructure]:
    """The probe's geometry and local structure, given the hits."""
    weights = weights or load_weights(WEIGHTS)
    prior, sequence, local = make_prior(probe, hits, weights), probe.sequence, probe.local
    placed = [
        (replace(claims, features=claims.features[:0].copy()), perceptron(weights, claims.features))
        for claims in make_claims(probe, prior, hits)
    ]
    posteriors = {name: _Posterior(name, getattr(prior, name)) for name in ("ca", "cb")}
    for posterior in posteriors.values():
        shares = _blend_measure(posterior, placed, np.arange(len(prior.pairs)), sequence)
    distances = replace(prior, cb=posteriors["cb"].total, ca=posteriors["ca"].total)
    close = np.flatnonzero(distances.within(ORIENTED_WITHIN) > LEAST_CLOSENESS)
    places = np.full(len(prior.pairs), -1)
    places[close] = np.arange(len(close))
    angles = {name: _Posterior(name, oriented_prior(prior, name, close, weights)) for name in ORIENTED}
    for posterior in angles.values():
        _blend_measure(posterior, placed, places, sequence)
    for (claims, _), share in reversed(list(zip(placed, shares, strict=True))):
        says = np.maximum(TORSION_SHARE * claims.by_residue(share), _insistence(claims.hit, sequence)[0])
        local = _blend_local(local, claims.hit, says, sequence)
    totals = {name: each.total for name, each in (posteriors | angles).items()}
    return PairGeometry(prior.length, prior.pairs, close=close, **totals), local
