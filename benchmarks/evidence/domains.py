"""Domains on the held-out chains: `python -m benchmarks.evidence.domains DATA CACHE [large|small] [CHAINS]`.

It takes half a minute, and half an hour more while the large language model fills the folder CACHE.
"""

import sys
import time
from pathlib import Path
from typing import cast

import numpy as np

from funnelfold.evidence.checkpoints import Size
from funnelfold.evidence.domains import Region, find_domains, find_regions
from funnelfold.evidence.domains.membrane import membrane_helices, signal_peptide
from funnelfold.evidence.secondary import predict_local
from funnelfold.protein.domains import Domains
from training.corpus import Chain, one_per_cluster, read_corpus
from training.domains.chains import HELD_OUT, Divided, MapCache, boundaries, read_chains

NEAR = 20  # residues


def verdicts(chain: Divided, found: Domains) -> dict[str, bool]:
    """Each measure that applies to the chain."""
    result = {"one domain or several": (chain.domains > 1) == (len(found) > 1)}
    result["number of domains"] = chain.domains == len(found)
    if chain.domains == 1:
        return result | {"one domain left whole": len(found) == 1}
    result["several domains divided"] = len(found) > 1
    if chain.domains == 2:
        near = abs(boundaries(chain.labels)[:, None] - boundaries(found.labels)) <= NEAR
        is_found = near.any(axis=1).all()
        result["two domains: every boundary found"] = is_found
        result["two domains: and no other boundary"] = is_found and near.any(axis=0).all()
        if len(near) > 1:
            result["two domains, one in segments: every boundary found"] = is_found
    return result


def report(title: str, rows: list[dict[str, bool]]) -> None:
    print(title)
    for name in sorted({name for row in rows for name in row}):
        values = [row[name] for row in rows if name in row]
        print(f"  {name}: {np.mean(values):.1%} ({sum(values)} of {len(values)})")


def flags(regions: list[Region]) -> dict[str, bool]:
    kinds = "disordered tail", "signal peptide", "membrane helix"
    return {f"with a {kind}": any(region.kind == kind for region in regions) for kind in kinds}


def corpus_flags(chain: Chain) -> dict[str, bool]:
    """Solved chains are mature, so a signal peptide is a false alarm. Each gets the methionine it needs."""
    sequence, states = chain.structure.sequence, chain.row["dssp"]
    helices = membrane_helices(sequence)
    return {
        "with a signal peptide": signal_peptide("M" + sequence.removeprefix("M")) > 0,
        "with a membrane helix": bool(helices),
        "with membrane helices, none of them mostly helical": bool(helices)
        and not any(2 * states[each].count("H") > len(states[each]) for each in helices),
    }


def main(data: Path, folder: Path, size: Size = "large", count: int = HELD_OUT) -> None:
    cache, rows, seconds = MapCache(data, folder, size), {size: [], "none": []}, {size: 0.0, "none": 0.0}
    chains = read_chains(data)[0][:count]
    for chain in chains:
        for model, known in (size, cache.read(chain)), ("none", (predict_local(chain.sequence), None)):
            start = time.process_time()
            found = find_domains(chain.sequence, *known)
            seconds[model] += time.process_time() - start
            rows[model].append(verdicts(chain, found) | flags(find_regions(chain.sequence, *known)))
    for model, each in rows.items():
        report(f"Language model {model}: {1000 * seconds[model] / len(chains):.0f} CPU ms a chain", each)
    report(
        "Corpus", [corpus_flags(each) for each in one_per_cluster(read_corpus(data, "backbones", "valid"))]
    )


if __name__ == "__main__":
    size = cast(Size, sys.argv[3]) if len(sys.argv) > 3 else "large"
    main(Path(sys.argv[1]), Path(sys.argv[2]), size, *map(int, sys.argv[4:]))
