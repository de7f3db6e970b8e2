"""Ready scores: a spreadsheet of them, or one of the Prediction Center's tables."""

import math
import re
from statistics import mode

from funnelfold.errors import InputError
from funnelfold.formats.round_sheet import Line, RoundSheet
from funnelfold.formats.submissions import Identity, Role, ScoreRow, casp_identity
from funnelfold.progress import Progress

PERCENTAGES = "gdt_ts", "gdt_ha", "gdc_sc", "sphere_grinder", "gdt_ha_to_start", "acc"
SIGNED = "xd", "mr_z", "mr_llg"
LARGEST_VALUE = 1e9
UNSCORED_MOLPROBITY = 6.0  # what the Prediction Center gives a model that MolProbity cannot judge

_NUMBER = re.compile(r"([-+]?(?:\d++[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?) ?[%å]?", re.ASCII)
_RANGES = {"long": "l|long(range)?", "medium": "m|medium(range)?", "both": "both|ml|(medium|long)(and)?.+"}


def _number(line: Line, name: str) -> float | None:
    text = line.cells.get(name, "").lower()
    if text.lstrip("+-") in ("", "inf"):
        return None
    if not (found := _NUMBER.fullmatch(text)):
        raise line.refuse(f"{name} is {line.cells[name][:20]!r}; give a number, or leave the cell empty")
    value = float(found[1].replace(",", "."))
    lowest, highest = -LARGEST_VALUE * (name in SIGNED) + 0, 100 if name in PERCENTAGES else LARGEST_VALUE
    if not lowest <= value <= highest:
        raise line.refuse(f"{name} cannot be {value:g}; give the score itself, or leave the cell empty")
    return value


def _contact_row(line: Line, identity: Identity, values: ScoreRow) -> ScoreRow:
    text = re.sub(r"[\W_]", "", line.cells.get("range", "long").lower())
    if not (span := next((name for name, names in _RANGES.items() if re.fullmatch(names, text)), None)):
        raise line.refuse(f"range is {line.cells['range'][:20]!r}; give long, medium or both")
    return identity._replace(role=Role.CONTACTS).row(line.where) | values | {"range": span}


def _rows(sheet: RoundSheet) -> list[ScoreRow]:
    lines, rows = list(sheet.lines()), list[ScoreRow]()
    # A start's row names no target, but a table of one target does.
    targets = {named.target for line in lines if (named := casp_identity(line.cells.get("model", "")))}
    sole_target, unnumbered = targets.pop() if len(targets) == 1 else "", dict[Identity, ScoreRow]()
    for line in lines:
        identity = line.identity(sole_target)
        values: ScoreRow = {name: _number(line, name) for name in sheet.measures}
        server: ScoreRow = {"server": sheet.is_published and line.cells.get("group", "").endswith("s")}
        contacts = {name: values.pop(name) for name in ("acc", "xd") if name in values}
        has_contacts = any(value is not None for value in contacts.values())
        if has_contacts and re.sub(r"\W", "", line.cells.get("top", "L/5")).upper() == "L5":
            rows.append(_contact_row(line, identity._replace(model=identity.model or 1), contacts | server))
        is_only_contacts = has_contacts and all(value is None for value in values.values())
        if not values or is_only_contacts or identity.role == Role.CONTACTS:
            continue
        if identity.role == Role.SUBMISSION and identity.model is None:
            if unnumbered.setdefault(identity, values) != values:
                raise line.refuse(
                    f"group {identity.group!r} has several models of {identity.target!r}; number them in a "
                    "column 'model', or write 'ensemble' there"
                )
            identity = identity._replace(model=1)
        rows.append(identity.row(line.where) | values | server)
    return rows


def _mark_incomplete(rows: list[ScoreRow]) -> None:
    """What the Prediction Center's columns tell of missing atoms. They lack the start's count of residues."""
    counts: dict[object, list[float]] = {}
    for row in rows:
        if isinstance(count := row.get("residues"), float):
            counts.setdefault(row["target"], []).append(count)
    usual = {target: mode(each) for target, each in counts.items()}
    for row in rows:
        if isinstance(count := row.get("residues"), float):
            row["missing_residues"] = max(usual[row["target"]] - count, 0)
        if row.get("gdc_sc") == 0 and row.get("molprobity") == UNSCORED_MOLPROBITY:
            row["missing_atoms"] = math.inf  # a bare backbone


def read_scores(sheet: RoundSheet, progress: Progress) -> list[ScoreRow]:
    """Any bad row refuses the table."""
    path = sheet.sheet.path
    if not sheet.measures:
        raise InputError(
            f"{path}, line {sheet.sheet.header_line}: the header names no score, such as gdt_ha or gdt_ts, "
            "and no column 'path'."
        )
    if not (rows := _rows(sheet)):
        raise InputError(f"{path}: holds no scores below its header.")
    for name in PERCENTAGES:
        given = {k: value for k, row in enumerate(rows) if isinstance(value := row.get(name), float)}
        if 0 < max(given.values(), default=0) <= 1:
            progress.note(f"{path}: {name} is never over 1, so it is read as a share and multiplied by 100.")
            for k, value in given.items():
                rows[k][name] = round(100 * value, 9)
    if sheet.is_published:
        _mark_incomplete(rows)
    return rows
