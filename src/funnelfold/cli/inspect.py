"""`funnelfold inspect`."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from funnelfold.cli.common import Threads, command
from funnelfold.cli.tables import Format, TableFormat, print_table
from funnelfold.formats.tables import Cell, Row

if TYPE_CHECKING:
    from funnelfold.api.inspect import InspectedRegion

ENSEMBLES = {"elastic": "elastic-network estimate of the ensemble", "dynamics": "thermal ensemble"}
CONTACTS = "crystal", "oligomer", "ligand"
DISTANCES = "start_rmsd", "ensemble_to_reference", "ensemble_to_start", "closest_to_start"
DECIMALS = dict.fromkeys((*CONTACTS, "residues"), 0) | dict.fromkeys(
    (*DISTANCES, "start_error", "fluctuation"), 2
)


def _row(finding: object, style: TableFormat) -> Row:
    def cell(value: Cell) -> Cell:
        if isinstance(value, bool) and style != TableFormat.JSON:
            return "yes" if value else "no"
        return round(value, 2) if isinstance(value, float) else value

    return {name: cell(value) for name, value in vars(finding).items()}


def _verdicts(region: InspectedRegion) -> Iterator[str]:
    place = "The chain" if region.region == "all" else f"Focus region {region.region}"
    counts = [f"{getattr(region, kind)} in {kind} contacts" for kind in CONTACTS if getattr(region, kind)]
    yield f"{place} has {region.residues} residues, {' and '.join(counts) or 'none in a known contact'}."
    if region.start_within is not None:
        verdict = "already lies within" if region.start_within else "lies outside"
        advice = "Refining this backbone means little." if region.start_within else "There is room to refine."
        yield (
            f"  The start {verdict} the {ENSEMBLES[region.ensemble]}, which is on average "
            f"{region.ensemble_to_start:.2f} Å from it and {region.ensemble_to_reference:.2f} Å from the "
            f"reference. {advice}"
        )


@dataclass(frozen=True)
class Inspect:
    """Say whether a target is worth refining: its crystal contacts and its thermal ensemble."""

    reference: Annotated[
        Path, Argument(metavar="REFERENCE", help="The experimental structure.", readable=False)
    ]
    start: Annotated[Path | None, Option(metavar="MODEL", help="The model that would be refined.")] = None
    focus: Annotated[str | None, Option(help="Regions to judge apart, such as 45-58,75-79.")] = None
    chain: Annotated[
        str | None, Option(help="The reference's chain.", show_default="the start's, or the longest")
    ] = None
    regions: Annotated[bool, Option("--regions", help="A row for each region, not for each residue.")] = False
    dynamics: Annotated[
        bool, Option("--dynamics", help="Simulate in water, in place of the quick elastic-network estimate.")
    ] = False
    nanoseconds: Annotated[float, Option(help="The simulation's length; the first half is dropped.")] = 10.0
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="The folder for its checkpoints.")
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run in OUT.")] = False
    seed: Annotated[int, Option(min=0, help="Of the ensemble.")] = 0
    style: Format = TableFormat.TABLE
    threads: Threads = None

    def __post_init__(self) -> None:
        from funnelfold.api.inspect import InspectOptions, inspect

        with command() as progress:
            options = InspectOptions(
                **{field.name: getattr(self, field.name) for field in fields(InspectOptions)}
            )
            found = inspect(
                self.reference,
                self.start,
                options,
                output=self.output,
                overwrite=self.overwrite,
                threads=self.threads,
                progress=progress,
            )
            rows = [
                _row(finding, self.style) for finding in (found.regions if self.regions else found.residues)
            ]
            width = max(len(str(next(iter(row.values())))) for row in rows)
            print_table({name: DECIMALS.get(name) for name in rows[0]}, rows, self.style, width)
            for region in found.regions:
                for line in _verdicts(region):
                    progress.note(line)
