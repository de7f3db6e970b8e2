"""The network's inputs for corpus chains, kept on disk in 8 bits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save

from funnelfold.evidence.checkpoints import Size, fetch_weights
from funnelfold.evidence.esm import Esm, Layer
from funnelfold.evidence.projection import Features, Projection
from funnelfold.formats.files import write_atomic
from training.corpus import Chain
from training.geometry.byte_esm import fastest_esm
from training.geometry.fit_projection import fit_projection
from training.geometry.sample import CROP, kept_span

UNIT = 1 / 16  # of a standard deviation
PILOTS = {"large": 300, "small": 100}  # chains that the projection is fitted on


@dataclass(frozen=True)
class FeatureCache:
    folder: Path
    size: Size
    chains: list[Chain]  # for training; the first of them calibrate the language model and the projection

    @cached_property
    def esm(self) -> Esm:
        calibration = "".join(chain.structure.sequence[:130] for chain in self.chains[:5])
        return fastest_esm(fetch_weights(self.size), calibration)

    @cached_property
    def projection(self) -> Projection:
        path = self.folder / "projection.safetensors"
        if not path.exists():
            pilot = (
                chain.structure for chain in self.chains[: PILOTS[self.size]] if len(chain.structure) <= CROP
            )
            fitted = fit_projection((each, self.esm.layers(each.sequence)) for each in pilot)
            write_atomic(path, save(fitted.state_dict()))
        weights = load(path.read_bytes())
        projection = Projection(len(weights["mixing"]), len(weights["centre"]) // 2)
        projection.load_state_dict(weights)
        return projection

    def path(self, chain: Chain) -> Path:
        return self.folder / "features" / f"{chain.row['id']}.safetensors"

    def fill(self, chain: Chain) -> None:
        if not self.path(chain).exists():
            span = kept_span(chain)
            features = self.projection.to(self.esm.device)(self._layers(chain, span), span.stop - span.start)
            rounded = {
                name: (x / UNIT).round().clamp(-127, 127).char().cpu()
                for name, x in features._asdict().items()
            }
            write_atomic(self.path(chain), save(rounded))

    def _layers(self, chain: Chain, span: slice) -> Iterator[Layer]:
        for layer in self.esm.layers(chain.structure.sequence):
            yield Layer(layer.index, layer.attention[:, span, span], layer.hidden[span])

    def read(self, chain: Chain, residues: np.ndarray) -> Features:
        """The features of some residues, counted from the start of the chain's `kept_span`."""
        self.fill(chain)
        saved, index = load(self.path(chain).read_bytes()), torch.from_numpy(residues)
        pairs = saved["pairs"].index_select(0, index).index_select(1, index)
        return Features(pairs.float().mul_(UNIT), saved["residues"][index].float().mul_(UNIT))
