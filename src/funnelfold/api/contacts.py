"""Predicting a protein's contacts, and scoring them or anyone's against a structure."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.api.contact_reference import Reference, match_by_number, match_by_sequence, reference_chains
from funnelfold.errors import InputError
from funnelfold.formats.casp import casp_rr_text
from funnelfold.formats.files import UniqueNames, write_atomic
from funnelfold.formats.msa import read_msa
from funnelfold.formats.pdb import check_pdb_labels
from funnelfold.formats.rr import is_rr, read_rr
from funnelfold.kernels import announcing_compilation
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.msa import Msa
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats, ResidueLabels, Structure
from funnelfold.scores.contacts import ContactScores, contact_distances, score_contacts, top_pairs

PathLike = Path | str
DEFAULTS = PredictOptions()
NO_SOURCE = "These options leave no source of contacts; choose another method or language model."
LONGEST_MAP = 5000  # residues that an RR file and its reference may span


@dataclass(frozen=True, eq=False)
class ContactResult:
    name: str
    sequence: str  # empty for an RR file without one
    first_residue: int  # the number of the map's first row
    probabilities: Floats  # (L, L), symmetric; from an RR file, its values as they are and NaN for the rest
    scores: tuple[ContactScores, ...] = ()  # with a reference
    files: tuple[Path, ...] = ()  # those written


@dataclass(frozen=True, eq=False)
class _Contacts:
    result: ContactResult
    ranking: Floats  # (L, L); unlike a file's rounded probabilities, it keeps the file's order
    reference: Reference | None


def contacts(
    source: PathLike,
    output: PathLike | None = None,
    options: PredictOptions = DEFAULTS,
    *,
    reference: PathLike | None = None,
    chain: str | None = None,
    database: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> ContactResult:
    """Predict contacts from a sequence or an alignment by the method `options.contacts`, or read an RR file.

    `output` is the RR file to write, and the picture goes beside it; of an RR file only the picture is made.
    With a `reference` the result has Acc and Xd. Bad input raises InputError before any computing.
    """
    dispatcher, source = Dispatcher.create(threads, progress), Path(source)
    is_listed = is_rr(source)
    files = () if output is None else _files(Path(output), is_listed)
    _check_files(files, [Path(path) for path in (source, reference, database) if path], overwrite)
    if chain is not None and reference is None:
        raise InputError("--chain chooses a chain of the reference, so it needs --reference.")
    if is_listed and database is not None:
        raise InputError(f"{source} is an RR file, so nothing is predicted; leave out --database.")
    with announcing_compilation(progress.note):
        chains = () if reference is None else reference_chains(Path(reference), chain, progress)
        if is_listed:
            found = _read(source, options.first_residue, chains, progress)
        else:
            found = _predict(source, options, database, chains, dispatcher)
        result = replace(found.result, scores=_scores(found, progress), files=files)
    if len(files) > 1:
        labels = ResidueLabels.consecutive(len(result.sequence), result.first_residue)
        write_atomic(files[0], casp_rr_text(result.name, result.sequence, result.probabilities, labels))
    if files:
        write_atomic(files[-1], _picture(found))
        progress.note(f"Wrote {' and '.join(map(str, files))}.")
    return result


def _files(output: Path, is_listed: bool) -> tuple[Path, ...]:
    """The RR file, unless it was the input, and the picture."""
    suffix = output.suffix.lower()
    if output.is_dir() or suffix == ".gz" or (suffix == ".png" and not is_listed):
        raise InputError(
            f"{output}: -o names a plain RR file, such as contacts.rr; the picture goes beside it."
        )
    picture = output.with_suffix(".png") if suffix in (".rr", ".png") else Path(f"{output}.png")
    return (picture,) if is_listed else (output, picture)


def _check_files(files: tuple[Path, ...], inputs: list[Path], overwrite: bool) -> None:
    for path in files:
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(
                f"{path}: cannot be written, since {folder} is not a folder that you may write in."
            )
        if not path.exists():
            continue
        if not path.is_file() or any(each.exists() and path.samefile(each) for each in inputs):
            raise InputError(
                f"{path} is {'an input' if path.is_file() else 'not a plain file'}; choose another path."
            )
        if not overwrite:
            raise InputError(f"{path} is in use; choose another path, or pass --overwrite.")


def _read(source: Path, first: int, chains: tuple[Structure, ...], progress: Progress) -> _Contacts:
    listed, reference = read_rr(source), None
    for note in listed.notes:
        progress.note(f"{source}: {note}")
    last = int(listed.numbers.max())
    if listed.sequence:
        first = first if listed.first_residue is None else listed.first_residue
        last = first + len(listed.sequence) - 1
        reference = match_by_sequence(source, listed.sequence, chains, progress) if chains else None
    elif chains:
        reference, first = match_by_number(source, listed.numbers, chains, progress)
        last = max(last, first + int(reference.positions.max()))
    else:
        first = int(listed.numbers.min())
    if (length := last - first + 1) > LONGEST_MAP:
        raise InputError(
            f"{source}: residues {first} to {last} are over the limit of {LONGEST_MAP} for one map."
        )
    pairs = (listed if listed.sequence else replace(listed, first_residue=first)).indices(length, first)
    lower, upper = listed.limits.T
    if (upper != CONTACT_UPPER).any():
        progress.note(
            f"{source}: pairs are judged at 8 Å, and those that it puts farther apart are left out."
        )
    order = np.argsort(-listed.scores, kind="stable")
    order = order[lower[order] < CONTACT_UPPER]
    name = UniqueNames().claim(listed.target or source.name.partition(".")[0], "contacts")
    result = ContactResult(name, listed.sequence, first, _square(length, pairs[order], listed.scores[order]))
    return _Contacts(result, _square(length, pairs[order], -np.arange(len(order))), reference)


def _square(length: int, pairs: NDArray[np.integer], values: NDArray) -> Floats:
    """A symmetric map with the highest value of each pair, and NaN for pairs without one."""
    square = np.full((length, length), np.nan, np.float32)
    np.fmax.at(square, (pairs[:, 0], pairs[:, 1]), values.astype(np.float32))
    return np.fmax(square, square.T)


def _predict(
    source: Path,
    options: PredictOptions,
    database: PathLike | None,
    chains: tuple[Structure, ...],
    dispatcher: Dispatcher,
) -> _Contacts:
    progress, given = dispatcher.progress, read_msa(source)
    check_pdb_labels(ResidueLabels.consecutive(len(given.sequence), options.first_residue))
    if options.contacts == "none" or (
        options.contacts == "language-model" and options.language_model == "none"
    ):
        raise InputError(
            "These options leave no source of contacts; choose another method or language model."
        )
    if database is not None and len(given.rows) > 1:
        raise InputError(f"{source} is an alignment already; give --database with a single sequence.")
    for note in given.notes:
        progress.note(f"{source}: {note}")
    reference = match_by_sequence(source, given.sequence, chains, progress) if chains else None
    probabilities = _probabilities(replace(given, notes=()), options, database, dispatcher)
    result = ContactResult(given.name, given.sequence, options.first_residue, probabilities)
    return _Contacts(result, probabilities, reference)


def _probabilities(
    msa: Msa, options: PredictOptions, database: PathLike | None, dispatcher: Dispatcher
) -> Floats:
    from funnelfold.api.inputs import describe_alignment
    from funnelfold.api.loading import load_predictor
    from funnelfold.evidence.homologues import search_database
    from funnelfold.library.library import Library
    from funnelfold.prediction.query import Query

    if database is not None:
        msa = search_database(msa.sequence, Path(database), dispatcher)
    has_homologues = len(msa.rows) > 1
    if options.contacts == "coevolution" and not has_homologues:
        remedy = f"{database} holds none" if database else "give an alignment or --database"
        raise InputError(f"Coevolution needs homologues of the sequence; {remedy}.")
    if has_homologues or database:
        for note in describe_alignment(msa):
            dispatcher.progress.note(note)
    if options.contacts in ("coevolution", "epc-map"):
        options = replace(options, language_model="none")  # it would be loaded, or downloaded, for nothing
    sources = load_predictor(options, Library.packaged(), dispatcher)
    probabilities = sources.gather(Query(msa.sequence, msa=msa if has_homologues else None)).contacts
    if probabilities is None:
        raise InputError(NO_SOURCE)
    return probabilities


def _scores(found: _Contacts, progress: Progress) -> tuple[ContactScores, ...]:
    if found.reference is None:
        return ()
    rows = score_contacts(found.ranking, found.reference.structure, found.reference.positions)
    if any(row.pairs < row.wanted for row in rows):
        progress.note("Where there are fewer pairs than wanted, Acc and Xd are of those that there are.")
    return tuple(rows)


def _picture(found: _Contacts) -> bytes:
    from funnelfold.report.contact_map import Truth, contact_map_png

    result, truth = found.result, None
    if reference := found.reference:
        distances = contact_distances(reference.structure, reference.positions, len(found.ranking))
        truth = Truth(distances, top_pairs(found.ranking, distances, len(reference.structure)))
    return contact_map_png(result.name, result.probabilities, result.first_residue, truth)
