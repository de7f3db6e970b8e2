"""Scripts that open a run's models in ChimeraX and PyMOL. The files' names are safe ones of our own."""

from collections.abc import Sequence
from dataclasses import dataclass

from funnelfold.report.run_page import BANDS


@dataclass(frozen=True)
class Scene:
    models: Sequence[str]  # best first
    has_plddt: bool = True
    chain: str = ""  # the one that has it, if there may be others
    pae: str | None = None
    start: str | None = None

    @property
    def _chain(self) -> str:
        """An id that a script would read as more than a name is left out, and all chains are coloured."""
        return self.chain if self.chain.isascii() and self.chain.isalnum() else ""

    def chimerax(self) -> str:
        """ChimeraX runs a script in the script's own folder."""
        lines = ["# Run it with: chimerax THIS_FILE"]
        for rank, file in enumerate(self.models, 1):
            lines.append(f"open ./{file} name rank{rank}")
        last = f"#1-{len(self.models)}"
        if self.has_plddt:
            lines.append(f"color bfactor {last}{'/' + self._chain if self._chain else ''} palette alphafold")
        if self.start:
            lines += [f"open ./{self.start} name start", f"color #{len(self.models) + 1} light gray"]
        lines += [f"hide #2-{len(self.models)} models", "set bgColor white", "view"]
        if self.pae:
            lines.append(f"alphafold pae #1 file ./{self.pae}")
        return "\n".join(lines) + "\n"

    def pymol(self) -> str:
        lines = [
            "# Run it with: pymol THIS_FILE",
            "/import os",
            "/os.chdir(os.path.dirname(os.path.abspath(__script__)))",
        ]
        lines += [f"load {file}, rank{rank}" for rank, file in enumerate(self.models, 1)]
        if self.has_plddt:
            own = "rank* and polymer" + (f" and chain {self._chain}" if self._chain else "")
            lines += [
                f"color 0x{colour[1:]}, {own} and not b < {lowest}" for lowest, colour, _ in reversed(BANDS)
            ]
        if self.start:
            lines += [f"load {self.start}, start", "color gray80, start"]
        lines += [f"disable rank{rank}" for rank in range(2, len(self.models) + 1)]
        return "\n".join([*lines, "bg_color white", "orient rank1"]) + "\n"
