"""Whose model a file or a row is: roles, CASP's names, and the measures that a round can hold."""

import re
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from funnelfold.formats.tables import Cell

NULL = "Null"  # the group that submits the start unchanged
RANKED_MODELS = 5  # any further ones are an unranked ensemble

# Target, role, group, model and source, and any measures; or an error in their place.
ScoreRow = dict[str, Cell]

_CASP_NAME = re.compile(r"(.+?)(TS|RR)(\d{3,4})(?:_([1-9]\d{0,5})(?:_\d+)?)?(-D\d\w*)?(?:\.\w+)*", re.ASCII)


class Role(StrEnum):
    SUBMISSION = "submission"
    ENSEMBLE = "ensemble"
    CONTACTS = "contacts"
    START = "start"
    REFERENCE = "reference"
    NOE = "noe"
    DIFFRACTION = "diffraction"


OF_GROUPS = Role.SUBMISSION, Role.ENSEMBLE, Role.CONTACTS


class Identity(NamedTuple):
    target: str
    role: Role
    group: str = ""
    model: int | None = None  # for a file, None numbers its models by their places

    def row(self, source: str) -> ScoreRow:
        role = (
            Role.ENSEMBLE if self.role == Role.SUBMISSION and (self.model or 0) > RANKED_MODELS else self.role
        )
        return self._asdict() | {"role": role.value, "source": source}


class Listed(NamedTuple):
    identity: Identity
    path: Path


def casp_identity(name: str) -> Identity | None:
    """Of a name such as `T0859TS126_1-D1`, with or without a folder, a segment's number and suffixes."""
    if not (found := _CASP_NAME.fullmatch(re.split(r"[/\\]", name)[-1])):
        return None
    target, kind, group, model, domain = found.groups("")
    role = Role.SUBMISSION if kind == "TS" else Role.CONTACTS
    return Identity(target.removesuffix(domain) + domain, role, group, int(model) if model else None)
