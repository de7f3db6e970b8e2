"""The networks on a GPU against the CPU. ESM-2 has random weights here, so nothing is downloaded."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from funnelfold.evidence.esm import HEADS, Esm
from funnelfold.evidence.geometry_model import DEPTHS, SHAPES, GeometryModel
from funnelfold.evidence.language_model import LanguageModel
from funnelfold.parallel import Dispatcher

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
TOKENS = 33


def random_checkpoint(path, depth, width):
    generator, half = torch.Generator().manual_seed(0), width // HEADS // 2
    tensors = {
        "esm.contact_head.regression.weight": torch.zeros(1, depth * HEADS),
        "esm.embeddings.word_embeddings.weight": torch.randn(TOKENS, width, generator=generator),
        "lm_head.bias": torch.zeros(TOKENS),
    }

    def add(name, *shape):
        noise = torch.randn(*shape, generator=generator)
        tensors[f"{name}.weight"] = noise / shape[1] ** 0.5 if len(shape) == 2 else 1 + noise / 10
        tensors[f"{name}.bias"] = torch.randn(shape[0], generator=generator) / 10

    add("esm.encoder.emb_layer_norm_after", width)
    add("lm_head.layer_norm", width)
    add("lm_head.dense", width, width)
    for layer in (f"esm.encoder.layer.{index}" for index in range(depth)):
        tensors[f"{layer}.attention.self.rotary_embeddings.inv_freq"] = 1e4 ** -(torch.arange(half) / half)
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            add(f"{layer}.attention.{name}", width, width)
        add(f"{layer}.attention.LayerNorm", width)
        add(f"{layer}.LayerNorm", width)
        add(f"{layer}.intermediate.dense", 4 * width, width)
        add(f"{layer}.output.dense", width, 4 * width)
    save_file(tensors, path)


@pytest.mark.parametrize("size", ["small", "large"])
def test_a_gpu_predicts_what_the_cpu_does(size, tmp_path, monkeypatch):
    random_checkpoint(path := tmp_path / "model.safetensors", DEPTHS[size], SHAPES[size].embeddings // 2)
    hints = np.zeros((len(UBIQUITIN),) * 2, np.float32)
    hints[2, 14] = hints[14, 2] = 1

    def predict(device):
        esm = Esm(path)
        assert esm.device.type == device
        model = LanguageModel(esm, GeometryModel.load(size).to(esm.device))
        return model.predict(UBIQUITIN, Dispatcher(2), window=48, homologues=[UBIQUITIN[::-1]], hints=hints)

    gpu = predict("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    cpu = predict("cpu")
    assert cpu.contacts.std() > 0.01
    np.testing.assert_allclose(gpu.contacts, cpu.contacts, atol=1e-3)
    for name, values in vars(cpu.local).items():
        np.testing.assert_allclose(getattr(gpu.local, name), values, atol=1e-3, err_msg=name)
    for name in ("close", "cb", "ca", "twist", "bond", "bearing", "tilt"):
        np.testing.assert_allclose(getattr(gpu.geometry, name), getattr(cpu.geometry, name), atol=1e-3)
