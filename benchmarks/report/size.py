"""What a prediction's report costs to write and to keep, beside the record's other files.

python -m benchmarks.report.size [RESIDUES...]
"""

import sys
import time
from dataclasses import replace
from json import loads

import numpy as np
from scipy.spatial.distance import cdist

from funnelfold.api.record_files import SUMMARY, Files, record_files
from funnelfold.api.run_report import REPORT, prediction_report
from funnelfold.library.library import Library
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Prediction, RankedModel
from funnelfold.prediction.query import Query
from funnelfold.prediction.sources import Gathered
from funnelfold.prediction.survey import Survey
from funnelfold.protein.domains import Domains
from funnelfold.protein.residues import ATOM_SLOTS, HAS_ATOM, residue_types
from funnelfold.protein.structure import SequenceRecord, Structure
from funnelfold.report import run_page
from funnelfold.search.annealing import Decoy
from funnelfold.search.folding import Ensemble
from funnelfold.selection.confidence import Confidence

SPACING = 45  # Å between the domains


def staged(length: int) -> Prediction:
    """Chains of the library as the domains of one, with made-up side chains and confidence."""
    library, rng, parts = Library.packaged(), np.random.default_rng(0), []
    while sum(map(len, parts)) < length:
        parts.append(library.structure(len(parts)))
    places = SPACING * np.array(list(np.ndindex(4, 4, 4)))
    atoms = np.concatenate(
        [x.coordinates - x.ca.mean(axis=0) + at for x, at in zip(parts, places, strict=False)]
    )
    sequence, atoms = "".join(x.sequence for x in parts)[:length], atoms[:length]
    absent = np.isnan(atoms) & HAS_ATOM[residue_types(sequence)][..., None]
    atoms = np.where(absent, atoms[:, 1:2] + rng.normal(0, 2, atoms.shape), atoms)
    distances, models = cdist(atoms[:, 1], atoms[:, 1]).astype(np.float32), []
    pae = (1 + distances / 4 + rng.random(distances.shape, np.float32)).clip(0, 30)
    for rank in range(5):
        moved = (atoms + rng.normal(0, 0.02, atoms.shape) + 0.1 * rank).astype(np.float32)
        plddt = 68 + 28 * np.sin(np.arange(length) / 25) + rng.random(length)
        columns = np.repeat(plddt[:, None], ATOM_SLOTS, axis=1).astype(np.float32)
        structure = replace(Structure.numbered(sequence, moved, 1), b_factors=columns)
        models.append(RankedModel(structure, rank - length, Confidence(plddt, 100 / plddt, 0.55, pae)))
    traces = (models[0].structure.ca + rng.normal(0, 0.2 * k, (length, 3)) for k in range(1, 21))
    decoys = [Decoy(None, trace.astype(np.float32), k - length) for k, trace in enumerate(traces)]
    domains = Domains(np.repeat(range(len(parts)), list(map(len, parts)))[:length])
    survey = Survey(Gathered(None, np.exp(-((distances / 8) ** 4))), [], domains, [])
    return Prediction(Query(sequence), models, survey, {}, Ensemble(sequence, decoys[3:], decoys[:3]), {})


def files_of(prediction: Prediction, header: str = "staged") -> Files:
    record = SequenceRecord("staged", prediction.query.sequence, header)
    return record_files(record, prediction, PredictOptions(), {"library": "packaged", "database": None})


if __name__ == "__main__":
    start = time.process_time()
    viewer = len(run_page._scripts()["molstar"])
    print(f"The viewer: {viewer / 1e6:.2f} MB, packed in {time.process_time() - start:.2f} CPU s")
    for length in map(int, sys.argv[1:] or (76, 300, 2500)):
        files = files_of(prediction := staged(length))
        start = time.process_time()
        prediction_report(prediction, loads(files[SUMMARY]), files)
        seconds, size = time.process_time() - start, len(files.pop(REPORT))
        others = sum(map(len, files.values()))
        print(
            f"{length:5} residues: {size / 1e6:.2f} MB in {seconds:.3f} CPU s; others {others / 1e6:.2f} MB"
        )
