"""ESM-2 650M with its matrices in 8 bits, which makes the training features cheaper."""

from pathlib import Path

import torch
from torch import Tensor

from funnelfold.evidence.esm import Block, Esm, Weights
from training.geometry.byte_product import ByteMatrix


class ByteBlock(Block):
    """Each matrix is rounded when it is first used, to suit the input that it is then given."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, shards=1)
        self.matrices: dict[str, ByteMatrix] = {}

    def multiply(self, x: Tensor, name: str, shard: int, axis: int) -> Tensor:
        if name not in self.matrices:
            self.matrices[name] = ByteMatrix(self.weights.pop(f"{name}.weight"), x[1:-1])
        return self.matrices[name](x)


class ByteEsm(Esm):
    def __init__(self, path: Path, calibration: str) -> None:
        super().__init__(path)
        self.shards = 1
        # The first layer sees only twenty different inputs, which are far from Gaussian.
        self.blocks = [Esm.block(self, 0)]
        self.blocks += [ByteBlock(Esm.block(self, index).weights) for index in range(1, self.depth)]
        for _ in self.layers(calibration):
            pass

    def block(self, index: int) -> Block:
        return self.blocks[index]


def fastest_esm(path: Path, calibration: str) -> Esm:
    """In 8 bits where that helps and the processor can; `calibration` is any long, varied sequence."""
    esm = Esm(path)
    able = torch.backends.cpu.get_cpu_capability().startswith("AVX") and esm.device.type == "cpu"
    return ByteEsm(path, calibration) if able and esm.width == 1280 else esm
