"""Running an ablation's searches, target by target, and keeping each so that none is run twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from funnelfold.api.inputs import Inputs
from funnelfold.api.loading import load_predictor
from funnelfold.api.resumable import read_json, write_json
from funnelfold.assessment.ablation.options import WITH_NETWORK, AblateOptions, Evidence
from funnelfold.assessment.ablation.trials import Domain, Trial, Trials
from funnelfold.errors import FunnelfoldError, InputError
from funnelfold.formats.benchmark_folder import BenchmarkTarget
from funnelfold.formats.structures import read_models
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.pipeline import Predictor
from funnelfold.progress import SILENT
from funnelfold.protein.geometry import build_backbone
from funnelfold.protein.structure import ResidueLabels, Structure
from funnelfold.scores.pairing import pair

if TYPE_CHECKING:  # it imports torch
    from funnelfold.evidence.language_model import LanguageModel

RUNS = "runs"


def _domain(name: str, path: Path, sequence: str) -> Domain:
    """Residue numbers are positions in the target if the amino acids agree; else the sequences decide."""
    chains = next(read_models(path)).named(None)
    native = max(chains, key=len)
    positions = native.labels.numbers.astype(np.intp) - 1
    fits = np.diff(positions, prepend=-1, append=len(sequence)).min() > 0
    if fits and all(sequence[k] in (own, "X") for k, own in zip(positions, native.sequence, strict=True)):
        return Domain(name, native, positions)
    try:
        paired = pair(
            [build_backbone(sequence, np.full((len(sequence), 3), np.pi, np.float32))], chains, "native"
        )
    except InputError as error:
        raise InputError(f"{path}: for its target, {error}") from None
    kept, native = paired.alignment.second, paired.reference
    letters = "".join(native.sequence[k] for k in kept)
    part = Structure(letters, native.coordinates[kept], ResidueLabels.consecutive(len(kept)))
    return Domain(name, part, paired.alignment.first)


def read_domains(targets: Sequence[BenchmarkTarget]) -> dict[str, list[Domain]]:
    """By target."""
    for kind, names in (
        ("target", [target.record.name.lower() for target in targets]),
        ("domain", [name for target in targets for name in target.natives]),
    ):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f"The {kind} {name!r} is there {count} times; give each a name of its own.")
    return {
        x.record.name: [_domain(name, path, x.record.sequence) for name, path in x.natives.items()]
        for x in targets
    }


@dataclass(eq=False)
class Runner:
    folder: Path
    options: AblateOptions
    library: Library
    inputs: Inputs
    dispatcher: Dispatcher
    _is_warm: bool = False

    @cached_property
    def _language_model(self) -> LanguageModel | None:
        options = self.options.predicting("combined")
        return load_predictor(options, self.library, self.dispatcher).language_model

    def _predictor(self, target: BenchmarkTarget, evidence: Evidence) -> Predictor:
        library = self.library.without_clusters(target.clusters) if target.clusters else self.library
        network = self._language_model if evidence in WITH_NETWORK else None
        # The steps of each search would bury the count of the searches.
        quiet = replace(self.dispatcher, progress=SILENT)
        return Predictor(self.options.predicting(evidence), library, network, quiet)

    def trials(self, target: BenchmarkTarget, domains: list[Domain]) -> Iterator[Trial]:
        """One for each kind of evidence and search. That which fails has an `error`, and is not kept."""
        name = target.record.name
        for evidence in self.options.evidence:
            paths = {x: self.folder / RUNS / name / f"{evidence}_{x}.json" for x in self.options.search}
            kept = {search: read_json(path) for search, path in paths.items()}
            predictor = None if all(kept.values()) else self._predictor(target, evidence)
            prepared = None
            for search, trial in kept.items():
                whose = {"target": name, "evidence": evidence, "search": search}
                if predictor and not trial:
                    try:
                        prepared = prepared or self._prepare(predictor, target, domains)
                        write_json(paths[search], trial := prepared.run(search))
                    except (FunnelfoldError, MemoryError) as error:
                        trial = {"error": str(error) or "Out of memory."}
                yield whose | (trial or {})

    def _prepare(self, predictor: Predictor, target: BenchmarkTarget, domains: list[Domain]) -> Trials:
        prepared = Trials.prepare(predictor, self.inputs.query(target.record, predictor.dispatcher), domains)
        if not self._is_warm:
            prepared.warm_up()
            self._is_warm = True
        return prepared
