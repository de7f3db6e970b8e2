"""Distances, orientations and local structure, from the language model ESM-2 and our geometry network."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from funnelfold.errors import InputError
from funnelfold.evidence.checkpoints import Size, fetch_weights
from funnelfold.evidence.esm import Esm, Layer, single_threaded
from funnelfold.evidence.geometry_model import GeometryModel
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
    def load(cls, size: Size, progress: Progress = SILENT) -> "LanguageModel":
        """Download the weights if the cache lacks them. They are read layer by layer as they are used."""
        esm = Esm(fetch_weights(size, progress))
        return cls(esm, GeometryModel.load(size).to(esm.device))

    def predict(self, sequence: str, dispatcher: Dispatcher = SERIAL, window: int = WINDOW) -> Evidence:
        """The same bits for any number of threads. Long sequences are read in overlapping windows."""
        if not sequence or not set(sequence) <= set(ALPHABET):
            raise InputError(
                f"The language model needs one or more of the letters {ALPHABET}, and no others."
            )
        spans = windows(len(sequence), window)
        steps = self.esm.depth + 1  # for each window; the last is the geometry network

        def report(number: int, step: int) -> None:
            dispatcher.progress.update(TASK, number * steps + step, len(spans) * steps)

        def layers(number: int) -> Iterator[Layer]:
            for layer in self.esm.layers(sequence[spans[number]], dispatcher):
                report(number, layer.index + 1)
                yield layer

        def read(number: int) -> Predicted:
            part = sequence[spans[number]]
            predicted = self.head.predict(part, self.head.projection(layers(number), len(part)))
            report(number, steps)
            return predicted

        report(0, 0)
        with single_threaded():
            return Evidence(*join_windows(spans, map(read, range(len(spans)))))
