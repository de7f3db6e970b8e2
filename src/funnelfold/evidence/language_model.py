"""Distances, orientations and local structure, from the language model ESM-2 and our geometry network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from torch import Tensor

from funnelfold.errors import InputError
from funnelfold.evidence.checkpoints import Size, fetch_weights
from funnelfold.evidence.esm import Esm, Layer, single_threaded
from funnelfold.evidence.geometry_model import GeometryModel, Reading
from funnelfold.evidence.profile import homologue_profile
from funnelfold.evidence.windows import Predicted, join_windows, windows
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.pair_geometry import PairGeometry
from funnelfold.protein.residues import ALPHABET
from funnelfold.protein.structure import Floats

TASK = "Running the language model"
WINDOW = 640  # residues; the network's memory grows with the square of this, and its time with the cube


@dataclass(frozen=True, eq=False)
class Evidence:
    geometry: PairGeometry
    local: LocalStructure

    @cached_property
    def contacts(self) -> Floats:
        """(L, L) symmetric probabilities that two CB atoms lie within 8 Å."""
        return self.geometry.contacts()


@dataclass(frozen=True, eq=False)
class LanguageModel:
    esm: Esm
    head: GeometryModel

    @classmethod
    def load(cls, size: Size, progress: Progress = SILENT) -> LanguageModel:
        """Download the weights if the cache lacks them. They are read layer by layer as they are used."""
        with single_threaded():
            esm = Esm(fetch_weights(size, progress))
            return cls(esm, GeometryModel.load(size).to(esm.device))

    def profile(self, sequence: str, residue_features: Tensor) -> Floats:
        logits = self.esm.residue_logits(self.head.projection.last_hidden(residue_features))
        return homologue_profile(sequence, logits.cpu().numpy())

    def predict(
        self,
        sequence: str,
        dispatcher: Dispatcher = SERIAL,
        window: int = WINDOW,
        *,
        homologues: Sequence[str] = (),
        hints: Floats | None = None,
    ) -> Evidence:
        """The same bits for any number of threads. Long sequences are read in overlapping windows.

        `homologues` have the sequence's length. `hints` (L, L) are the probabilities that other sources give
        to a few contacts, and zero elsewhere; the network weighs them against what it knows itself.
        """
        if not sequence or not set(sequence) <= set(ALPHABET):
            raise InputError(
                f"The language model needs one or more of the letters {ALPHABET}, and no others."
            )
        spans, family = windows(len(sequence), window), [sequence, *homologues]
        steps, total = count(), len(spans) * len(family) * (self.esm.depth + 1)

        def step() -> None:
            dispatcher.progress.update(TASK, next(steps), total)

        def layers(part: str) -> Iterator[Layer]:
            for layer in self.esm.layers(part, dispatcher):
                step()
                yield layer

        def read(part: str, span: slice) -> tuple[Reading, Floats]:
            features = self.head.projection(layers(part), len(part))
            reading = self.head.read(part, features, None if hints is None else hints[span, span])
            step()
            return reading, self.profile(part, features.residues)

        def predict_window(span: slice) -> Predicted:
            readings, profiles = zip(*(read(each[span], span) for each in family), strict=True)
            geometry, local = self.head.predict(sequence[span], readings)
            return geometry, replace(local, profile=np.mean(profiles, axis=0))

        step()
        with single_threaded():
            return Evidence(*join_windows(spans, map(predict_window, spans)))
