"""The files of a round: a folder of targets, or a manifest."""

import re
from collections.abc import Iterator
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.round_sheet import Line, RoundSheet
from funnelfold.formats.submissions import NULL, Identity, Listed, Role, casp_identity

_STRUCTURE = r"\.(pdb\d*|ent|cif|mmcif|ts)"
# Of the files directly in a target's folder, by their names in lower case and without .gz.
_OWN_FILES = {
    Role.DIFFRACTION: r".*(\.mtz|[-_]sf\.cif|sf\.ent)",
    Role.NOE: r".*\.(nef|str|mr|tbl|upl)",
    Role.REFERENCE: rf"(native|reference)({_STRUCTURE})?",
    Role.START: rf"start([^.]*{_STRUCTURE}|\d*)",
}
_MANIFEST = re.compile(r"manifest\.(csv|tsv|txt)(\.gz)?", re.IGNORECASE)
_RANKED = re.compile(r"(.*)_rank([1-9])\.(pdb|cif)")  # as `predict` and `refine` name their models


def visible_files(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(
        file
        for file in folder.glob(pattern)
        if not any(part.startswith(".") for part in file.relative_to(folder).parts) and not file.is_dir()
    )


def _own_role(file: Path) -> Role | None:
    name = file.name.lower().removesuffix(".gz")
    return next((role for role, names in _OWN_FILES.items() if re.fullmatch(names, name)), None)


def _target_folders(folder: Path) -> list[Path]:
    if any(_own_role(file) == Role.REFERENCE for file in visible_files(folder)):
        return [folder]
    return sorted(each for each in folder.iterdir() if each.is_dir() and not each.name.startswith("."))


def manifests_in(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if _MANIFEST.fullmatch(file.name)]


def list_folder(folder: Path) -> tuple[list[Listed], list[Path]]:
    """The files whose names give their roles, and the targets' other structures."""
    listed, unnamed = [], []
    for place in _target_folders(folder):
        target = place.absolute().resolve().name if place == folder else place.name
        for file in visible_files(place, "**/*"):
            if file.parent == place and (role := _own_role(file)):
                listed.append(Listed(Identity(target, role, NULL if role == Role.START else ""), file))
            elif named := casp_identity(file.name):
                listed.append(Listed(named._replace(target=target), file))
            elif re.search(rf"{_STRUCTURE}(\.gz)?$", file.name.lower()):
                unnamed.append(file)
    return listed, unnamed


def _results(line: Line, identity: Identity, folder: Path) -> Iterator[Listed]:
    """The models, decoys and contacts in an output folder of `predict` or `refine`."""
    place = folder / identity.target if (folder / identity.target).is_dir() else folder
    files = visible_files(place) + visible_files(place, "*/*")
    # Of a model's two files the PDB one sorts last, and so is kept.
    ranked = {
        (file.with_name(found[1]), int(found[2])): file
        for file in files
        if (found := _RANKED.fullmatch(file.name))
    }
    stems = {stem for stem, _ in ranked}
    if len(stems) != 1:
        raise line.refuse(
            f"{folder} is not the results of `predict` or `refine` for one protein; give each model's file a "
            "row, or write 'ensemble' as the model"
        )
    yield from (Listed(identity._replace(model=model), file) for (_, model), file in ranked.items())
    stem = stems.pop()
    for ending, role in (("_decoys.pdb", Role.ENSEMBLE), (".rr", Role.CONTACTS)):
        if (file := stem.with_name(stem.name + ending)).is_file():
            yield Listed(identity._replace(role=role), file)


def _listed(line: Line, base: Path) -> Iterator[Listed]:
    from funnelfold.formats.structures import find_structure_files

    identity = line.identity()
    if "path" not in line.cells:
        raise line.refuse("it gives no path")
    path = base / Path(line.cells["path"]).expanduser()
    if not path.exists():
        raise line.refuse(f"there is no {path}; a path counts from the manifest's own folder")
    if not path.is_dir():
        if identity.role == Role.SUBMISSION and path.name.lower().removesuffix(".gz").endswith(".rr"):
            identity = identity._replace(role=Role.CONTACTS)
        elif identity.role == Role.SUBMISSION and (found := _RANKED.fullmatch(path.name)):
            identity = identity._replace(model=identity.model or int(found[2]))
        yield Listed(identity, path)
    elif identity.role == Role.ENSEMBLE:
        yield from (Listed(identity, file) for file in find_structure_files([path]))
    elif identity.role == Role.SUBMISSION and identity.model is None:
        yield from _results(line, identity, path)
    else:
        raise line.refuse(f"{path} is a folder; give a file")


def read_manifest(sheet: RoundSheet) -> list[Listed]:
    """Any bad row refuses the manifest."""
    listed, claimed = [], dict[Identity, Path]()
    for line in sheet.lines():
        for identity, path in _listed(line, sheet.sheet.path.parent):
            key = identity._replace(model=identity.model or 1)
            if identity.role == Role.SUBMISSION and claimed.setdefault(key, path) != path:
                raise line.refuse(
                    f"model {key.model} of group {key.group!r} for {key.target!r} is {claimed[key]} already; "
                    "give each its own number in the column 'model'"
                )
            listed.append(Listed(identity, path))
    if not listed:
        raise InputError(f"{sheet.sheet.path}: lists no file below its header.")
    return listed
