import socket

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from scipy.spatial.distance import cdist

from funnelfold.errors import FunnelfoldError, InputError
from funnelfold.evidence.checkpoints import fetch_weights
from funnelfold.evidence.geometry_model import GeometryModel
from funnelfold.evidence.language_model import LanguageModel
from funnelfold.evidence.projection import PAIR_FEATURES, Features
from funnelfold.evidence.windows import windows
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.progress import Progress
from funnelfold.protein.pair_geometry import DISTANCE_EDGES

UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


@pytest.fixture(scope="module")
def model():
    return LanguageModel.load("small")


class Recorder(Progress):
    def __init__(self):
        self.steps = []

    def update(self, task, done, total):
        self.steps.append((done, total))


def test_the_forward_pass_matches_transformers(model):
    from transformers import EsmConfig, EsmModel
    from transformers.models.esm.configuration_esm import get_default_vocab_list

    sequence, vocabulary = UBIQUITIN + "XWC", get_default_vocab_list()
    sizes = {
        "hidden_size": 480,
        "intermediate_size": 1920,
        "num_hidden_layers": 12,
        "num_attention_heads": 20,
    }
    config = EsmConfig(
        **sizes,
        vocab_size=len(vocabulary),
        pad_token_id=vocabulary.index("<pad>"),
        mask_token_id=vocabulary.index("<mask>"),
        position_embedding_type="rotary",
        token_dropout=True,
        layer_norm_eps=1e-5,
    )
    peer = EsmModel.from_pretrained(model.esm.path.parent, config=config, attn_implementation="eager")
    ids = torch.tensor([[vocabulary.index(token) for token in ("<cls>", *sequence, "<eos>")]])
    tokens = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    with torch.no_grad():
        theirs, norm = peer(**tokens, output_attentions=True), peer.encoder.emb_layer_norm_after
        for layer, maps in zip(model.esm.layers(sequence), theirs.attentions, strict=True):
            np.testing.assert_allclose(layer.attention.cpu(), maps[0, :, 1:-1, 1:-1], atol=1e-4)
        hidden = layer.hidden.cpu() * norm.weight + norm.bias
        np.testing.assert_allclose(hidden, theirs.last_hidden_state[0, 1:-1], atol=1e-3)


def test_hints_raise_true_contacts_more_than_false_ones(model):
    library = Library.packaged()
    native = library.structure(library.index("1cc8A"))
    distances, rng = cdist(native.cb, native.cb), np.random.default_rng(0)
    true, false = (rng.permutation(np.argwhere(np.triu(x, 12))) for x in (distances < 7, distances > 14))
    hints = np.zeros(distances.shape, np.float32)
    hints[*true[:14].T] = hints[*false[:5].T] = 1
    alone, hinted = (model.predict(native.sequence, hints=x).contacts for x in (None, hints + hints.T))
    assert hinted[*true[:14].T].mean() > max(
        alone[*true[:14].T].mean() + 0.1, 2 * hinted[*false[:5].T].mean()
    )
    assert hinted[*true[14:].T].mean() > alone[*true[14:].T].mean()  # pairs that no hint names


def test_a_homologue_counts_by_how_much_it_knows(model):
    shuffled = "".join(np.random.default_rng(0).permutation(list(UBIQUITIN)))
    known, unknown = (model.predict(x).contacts for x in (UBIQUITIN, shuffled))
    np.testing.assert_allclose(model.predict(UBIQUITIN, homologues=[UBIQUITIN]).contacts, known, atol=1e-4)
    mixed = model.predict(shuffled, homologues=[UBIQUITIN]).contacts
    assert abs(mixed - known).sum() < 0.3 * abs(mixed - unknown).sum()


def test_ubiquitin_has_its_helix_hairpin_and_left_handed_glycines(model):
    evidence = model.predict(UBIQUITIN)
    states = "".join("HEC"[state] for state in evidence.local.secondary.argmax(axis=1))
    assert (states[2:6], states[23:32], states[66:70]) == ("EEEE", "H" * 9, "EEEE")
    assert evidence.contacts[2, 14] > 0.5
    assert evidence.local.torsions[[9, 34, 46], 18:].sum(axis=(1, 2)).min() > 0.6
    assert evidence.local.cis.max() < 0.5
    burial = evidence.local.burial @ np.arange(evidence.local.burial.shape[1])
    assert burial[[2, 25, 29]].min() > burial[[23, 31, 75]].max()  # I3, V26, I30; E24, D32, G76


def test_a_predicted_helix_has_the_textbook_distances(model):
    geometry = model.predict(UBIQUITIN).geometry
    rows = {tuple(pair): row for row, pair in enumerate(geometry.pairs.tolist())}
    for partner, expected in ((26, 5.4), (27, 5.1), (28, 6.2), (29, 8.6)):
        assert DISTANCE_EDGES[geometry.ca[rows[24, partner]].argmax()] - 0.25 == pytest.approx(
            expected, abs=0.6
        )


@pytest.mark.parametrize("sequence", ["M", "X", "GP", "X" * 12, "Q" * 30])
def test_any_sequence_gives_probabilities(model, sequence):
    evidence = model.predict(sequence)
    local, length = evidence.local, len(sequence)
    assert evidence.contacts.shape == (length, length)
    assert (evidence.contacts == evidence.contacts.T).all()
    assert (local.secondary.shape, local.torsions.shape, local.cis.shape) == (
        (length, 3),
        (length, 36, 36),
        (length,),
    )
    assert 0 <= evidence.contacts.min() <= evidence.contacts.max() <= 1
    assert len(evidence.geometry.pairs) == length * (length - 1) // 2
    for name in ("cb", "ca", "twist", "bond", "bearing", "tilt"):
        np.testing.assert_allclose(getattr(evidence.geometry, name).sum(axis=-1), 1, rtol=1e-5)
    for array in (local.secondary, local.torsions, local.cis, local.burial):
        assert array.dtype == np.float32
        assert 0 < array.min() <= array.max() <= 1
    np.testing.assert_allclose([local.secondary.sum(axis=1), local.torsions.sum(axis=(1, 2))], 1, rtol=1e-5)


@pytest.mark.parametrize("sequence", ["", "MKv", "MK*"])
def test_other_letters_are_refused(model, sequence):
    with pytest.raises(InputError, match="letters"):
        model.predict(sequence)


def test_threads_change_no_bit_and_leave_torch_as_it_was(model):
    before, results = torch.get_num_threads(), []
    for threads in (1, 2, 5):
        torch.set_num_threads(threads)
        evidence = model.predict(UBIQUITIN, Dispatcher(threads))
        assert torch.get_num_threads() == threads
        parts = *vars(evidence.geometry).values(), *vars(evidence.local).values()
        results.append([np.asarray(x).tobytes() for x in parts])
    torch.set_num_threads(before)
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(("length", "count"), [(1, 1), (1022, 1), (1023, 2), (1533, 2), (1534, 3), (2500, 4)])
def test_windows_cover_every_pair_up_to_half_their_width(length, count):
    spans = windows(length, 1022)
    assert len(spans) == count
    assert {span.stop - span.start for span in spans} == {min(length, 1022)}
    assert all(any(s.start <= i and min(i + 511, length - 1) < s.stop for s in spans) for i in range(length))


def test_each_pair_and_residue_comes_from_its_most_central_window(model):
    progress = Recorder()
    joined = model.predict(UBIQUITIN[:60], Dispatcher(1, progress), window=40)
    first, last = (model.predict(part) for part in (UBIQUITIN[:40], UBIQUITIN[20:60]))
    assert np.array_equal(joined.contacts[:20, :40], first.contacts[:20])
    assert np.array_equal(joined.contacts[40:, 20:], last.contacts[20:])
    assert np.array_equal(
        joined.local.torsions, np.concatenate([first.local.torsions[:30], last.local.torsions[10:]])
    )
    assert not joined.contacts[:20, 40:].any()
    assert len(np.unique(joined.geometry.pairs, axis=0)) == len(joined.geometry.pairs) == 2 * 780 - 190
    assert joined.geometry.pairs[joined.geometry.close[-1]].tolist() == [58, 59]
    assert np.array_equal(joined.geometry.bearing[-1], last.geometry.bearing[-1])
    assert progress.steps == [(done, 26) for done in range(27)]


def test_the_large_network_fits_the_large_model():
    head = GeometryModel.load("large")
    features = Features(torch.zeros(3, 3, PAIR_FEATURES), torch.zeros(3, 2 * 1280))
    geometry, local = head.predict("MKP", [head.read("MKP", features)])
    np.testing.assert_allclose([*local.torsions.sum(axis=(1, 2)), *geometry.cb.sum(axis=1)], 1, rtol=1e-5)


def test_cached_weights_need_no_network(model, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "socket", lambda *arguments, **_: attempts.append(arguments))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **_: attempts.append(arguments))
    assert LanguageModel.load("small").esm.path == model.esm.path
    assert not attempts


def test_offline_without_the_weights_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(FunnelfoldError, match="funnelfold download --language-model small"):
        LanguageModel.load("small")


def test_a_download_reports_its_progress(monkeypatch, tmp_path):
    def download(repository, name, revision, tqdm_class):
        with tqdm_class(total=136e6, initial=10e6, unit="B") as bar:
            bar.update(40e6)
            bar.update(86e6)
        return tmp_path / name

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    progress = Recorder()
    assert fetch_weights("small", progress) == tmp_path / "model.safetensors"
    assert progress.steps == [(50, 136), (135, 136), (136, 136)]


def test_an_unknown_size_is_refused():
    with pytest.raises(InputError, match="large or small"):
        LanguageModel.load("huge")
