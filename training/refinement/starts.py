"""Models of a known chain, wrong in the ways that other programs' models are.

Their errors owe nothing to our network's distances. Some are relaxed and some are not, whatever their kind,
so that looking good to our own energy says little about being right.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyhmmer
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from funnelfold.energy.coarse.model import coarse_model
from funnelfold.library.library import Library
from funnelfold.protein.geometry import backbone_torsions, build_backbone
from funnelfold.protein.restraints import lorentz_contacts
from funnelfold.protein.secondary_structure import assign_dssp, three_states
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array
from funnelfold.protein.weighted_fits import carried, laid_on
from funnelfold.refinement.adventurous import own_distances, runs
from funnelfold.search.annealing import minimise
from funnelfold.search.backbone import fit_backbone
from funnelfold.search.descent import FINAL
from funnelfold.search.relax import RAMP, relax_in_stages
from funnelfold.search.schedule import Problem, prepare_stage

LEAST_COVERAGE, MOST_IDENTITY, MOST_RELATIVES = 0.6, 0.9, 3
_AMINO = pyhmmer.easel.Alphabet.amino()


@cache
def _library_sequences() -> pyhmmer.easel.DigitalSequenceBlock:
    library = Library.packaged()
    texts = (
        pyhmmer.easel.TextSequence(name=str(k), sequence=library.sequence(k)) for k in range(len(library))
    )
    return pyhmmer.easel.TextSequenceBlock(texts).digitize(_AMINO)


def threaded_relatives(native: Structure) -> list[Floats]:
    """(L, 14, 3) backbones of library chains as phmmer aligns them, on the native; NaN where unaligned."""
    query = pyhmmer.easel.TextSequence(name="query", sequence=native.sequence).digitize(_AMINO)
    found = []
    for hit in pyhmmer.plan7.Pipeline(_AMINO, E=0.1).search_seq(query, _library_sequences()):
        rows = hit.best_domain.alignment
        own, other = (np.array(list(row.upper())) for row in (rows.hmm_sequence, rows.target_sequence))
        paired = (own != ".") & (other != "-")
        if paired.sum() > LEAST_COVERAGE * len(native) and (own == other)[paired].mean() < MOST_IDENTITY:
            here = ((own != ".").cumsum() + rows.hmm_from - 2)[paired]
            there = ((other != "-").cumsum() + rows.target_from - 2)[paired]
            atoms = np.full_like(native.coordinates, np.nan)
            atoms[here, :4] = Library.packaged().structure(int(hit.name)).coordinates[there, :4]
            ca = atoms[:, 1]
            found.append(carried(atoms.reshape(-1, 3), ca, laid_on(ca, native.ca)).reshape(atoms.shape))
    return found[:: max(len(found) // MOST_RELATIVES, 1)][:MOST_RELATIVES]


@dataclass(frozen=True, eq=False)
class Spoiler:
    native: Structure
    problem: Problem  # for its fragments
    rng: np.random.Generator

    def _new_loop(self, atoms: Array, loop: Array) -> None:
        """Of some chains of fragments, the one that best meets the residues on either side."""
        span = np.arange(max(loop[0] - 3, 0), min(loop[-1] + 4, len(atoms)))
        inside, fragments = np.isin(span, loop), self.problem.short_fragments
        own, trials = backbone_torsions(self.native)[span], []
        for _ in range(40):
            torsions = own.copy()
            for i in loop[::3].clip(max=len(fragments) - 1):
                piece = torsions[max(i - span[0], 0) :][:3]
                piece[:] = fragments[i, self.rng.integers(fragments.shape[1]), : len(piece)]
            trials.append(build_backbone("G" * len(span), torsions).coordinates[:, :4].reshape(-1, 3))
        stems = np.where(inside[:, None, None], np.nan, atoms[span, :4]).reshape(-1, 3)
        laid = carried(np.stack(trials), np.stack(trials), stems)
        others = np.delete(atoms[:, 1], span, axis=0)
        clashes = [(cdist(trial[1::4], others) < 4.5).sum() for trial in laid]
        best = np.argmin(np.nanmean((laid - stems) ** 2, axis=(1, 2)) + 0.3 * np.array(clashes))
        atoms[loop, :4] = laid[best].reshape(-1, 4, 3)[inside]

    def _fitted(self, atoms: Array) -> Structure:
        rough = replace(self.native, coordinates=atoms.astype(np.float32))
        return fit_backbone(rough, rough.ca, bonded=self.native.bonded_to_next, loyalty=3.0)

    def homologous(self, relative: Floats) -> Structure:
        atoms = relative.copy()
        steps = np.linalg.norm(np.diff(atoms[:, 1], axis=0), axis=1)
        absent = np.isnan(atoms[:, 1, 0]) | (np.convolve(steps > 4.3, [1, 1]) > 0)
        filler = self.disturbed(self.rng.uniform(1, 2)).coordinates
        atoms[absent] = filler[absent]
        for loop in runs(absent):
            if len(loop) <= 9:
                self._new_loop(atoms, loop)
        return self._fitted(atoms)

    def disturbed(self, size: float) -> Structure:
        """Smooth bends, shifted and slipped elements, and new loops, of about `size` Å."""
        rng, atoms, ca = self.rng, self.native.coordinates[:, :4].astype(float), self.native.ca
        distances, states = cdist(ca, ca), three_states(assign_dssp(self.native))
        exposure = (18 / (distances < 10).sum(axis=1)).clip(0.6, 2)
        smoothing = np.exp(-0.5 * (distances / 8) ** 2)
        shifts = smoothing @ rng.normal(size=ca.shape) / np.linalg.norm(smoothing, axis=1, keepdims=True) / 3
        for element in (run for state in range(3) for run in runs(states == state)):
            amount = (0.33, 0.2, 0.4)[states[element[0]]] * rng.lognormal(0, 0.6)
            arms = ca[element] - ca[element].mean(axis=0)
            turn = Rotation.from_rotvec(rng.normal(0, amount / 6, 3))
            shifts[element] += turn.apply(arms) - arms + rng.normal(0, amount, 3)
            slipped = element + rng.choice([-2, -1, 1, 2])
            if (
                states[element[0]] < 2
                and rng.random() < 0.04 * size
                and 0 <= slipped[0] <= slipped[-1] < len(ca)
            ):
                atoms[element] = self.native.coordinates[slipped, :4]
        atoms += size * gaussian_filter1d(shifts * exposure[:, None], 0.8, axis=0)[:, None]
        whole = np.full_like(self.native.coordinates, np.nan)
        whole[:, :4] = atoms
        for loop in runs(states == 2):
            if 2 < len(loop) < 15 and rng.random() < 0.35 * size * exposure[loop].mean():
                self._new_loop(whole, loop)
        return self._fitted(whole)

    def assembled(self, per_residue: float) -> Structure:
        """Fragment assembly from the native's torsions, under some of its contacts and a few false ones."""
        native, rng = self.native, self.rng
        pairs = np.argwhere(
            np.triu(cdist(native.cb, native.cb) < 8 + rng.normal(0, 1, (len(native),) * 2), 6)
        )
        pairs = rng.permutation(pairs)[: round(per_residue * len(native))]
        blind = replace(self.problem, guides=None, restraints=lorentz_contacts(native.sequence, pairs))
        torsions = np.nan_to_num(backbone_torsions(native), nan=np.pi)
        for stage in (3, 5):
            torsions = prepare_stage(blind, stage, 0.7)(torsions, rng).torsions
        return build_backbone(native.sequence, torsions)

    def _compacted(self, start: Structure) -> Structure:
        """Minimised under statistical potentials and its own distances, as threading servers do."""
        torsions = np.nan_to_num(backbone_torsions(start), nan=np.pi)
        for softness in (4, 1):
            kept = own_distances(start.ca, np.full(len(start), 1.2), softness)
            torsions = minimise(coarse_model(start.sequence, FINAL, kept), torsions, 50).torsions
        return build_backbone(start.sequence, torsions)

    def finished(self, start: Structure, kind: str) -> Structure:
        """As it is, or relaxed under a tether of any strength."""
        if kind in ("homologous", "disturbed") and self.rng.random() < 0.5:
            start = self._compacted(start)
        if self.rng.random() < 0.15:
            return start
        hold = self.rng.lognormal(-0.2, 0.8)
        stages = [x._replace(tether=hold * x.tether, evaluations=min(x.evaluations, 100)) for x in RAMP[1:]]
        return relax_in_stages(start, self.rng, stages).structure


def make_starts(native: Structure, problem: Problem, rng: np.random.Generator) -> list[tuple[str, Structure]]:
    """Six or so, each with its kind."""
    spoiler, relatives = Spoiler(native, problem, rng), threaded_relatives(native)
    starts = [("homologous", spoiler.homologous(relative)) for relative in relatives]
    starts += [
        ("disturbed", spoiler.disturbed(rng.uniform(0.8, 2.8))) for _ in range(3 - len(relatives) // 2)
    ]
    starts += [("assembled", spoiler.assembled(rng.uniform(0.5, 2.5)))]
    starts += [("accurate", spoiler.disturbed(rng.uniform(0.1, 0.5)))] if rng.random() < 0.5 else []
    return [("native", native), *((kind, spoiler.finished(start, kind)) for kind, start in starts)]
