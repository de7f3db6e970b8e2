"""Confidence in runs of `accuracy`: `python -m benchmarks.prediction.confidence OUT...`."""

import sys
from pathlib import Path

import pandas as pd

BANDS = 0, 50, 70, 90, 100


def main(folders: list[Path]) -> None:
    table = pd.concat([pd.read_json(folder / "scores.json") for folder in folders], ignore_index=True)
    print(f"{len(table)} domains")
    for name in ("ptm", "domain_ptm"):
        bias = (table[name] - table["tm_score"]).mean()
        print(f"{name} and TM-score: r {table[name].corr(table['tm_score']):.3f}, too high by {bias:.3f}")
    print(table.groupby("verdict")["tm_score"].agg(["count", "min", "mean", "max"]).round(2))
    residues = table[["plddt", "ca_lddt"]].explode(["plddt", "ca_lddt"]).astype(float).dropna()
    print(f"pLDDT and CA lDDT of {len(residues)} residues: r {residues.corr().iloc[0, 1]:.3f}")
    bands = residues.groupby(pd.cut(residues["plddt"], BANDS).to_numpy(), observed=True)
    print(bands.agg(["count", "mean"]).round(1))
    print(f"PAE and the aligned error, mean r within a domain: {table['pae_r'].mean():.3f}")
    informed = table[table["precision"] > 0.75]
    wrong = informed.loc[informed["tm_score"] < 0.5, "domain"].tolist()
    print(f"Right contacts, wrong fold: {len(wrong)} of {len(informed)} {wrong}")
    print(table[["clashscore", "rama_favored"]].agg(["min", "mean", "max"]).round(2))
    print(table.groupby("verdict")["spread"].mean().round(1).rename("RMSD of the other four to the first"))


if __name__ == "__main__":
    main([Path(word) for word in sys.argv[1:]])
