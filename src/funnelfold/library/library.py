"""A library of unbroken protein backbones, and its file."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.errors import InputError
from funnelfold.formats.files import check_depth
from funnelfold.library.rebuilding import rebuild_backbone
from funnelfold.protein.geometry import OMEGA, PHI, PSI, backbone_torsions
from funnelfold.protein.residues import ALPHABET, CA, C, N, O
from funnelfold.protein.secondary_structure import three_states
from funnelfold.protein.structure import Floats, Structure

PACKAGED = Path(__file__).with_name("library.npz")
FORMAT_VERSION = 1
TORSION_UNIT = np.float32(2 * np.pi / 256)  # radians
POSITION_UNIT = np.float32(1 / 16)  # Å
SHORTEST_CHAIN = 11  # residues: a 9-mer, and the two ends, whose torsions are undefined
NO_USABLE_CHAIN = f"no chain has {SHORTEST_CHAIN} unbroken residues with N, CA, C and O atoms"

_BY_CHAIN = "ids", "clusters", "first_residues", "lengths"
_BY_RESIDUE = "types", "secondary", "torsions", "ca_steps"


@dataclass(frozen=True, eq=False)
class Entry:
    """A chain on its way into a library."""

    id: str
    cluster: int
    structure: Structure
    dssp: str


@dataclass(frozen=True, eq=False)
class Library:
    """C chains of R residues in all, laid end to end in order of cluster."""

    ids: NDArray[np.str_]  # (C,); the pieces of a broken chain share one
    clusters: NDArray[np.int32]  # (C,); relatives share a number
    first_residues: NDArray[np.int32]  # (C,) the author's number of each chain's first residue
    lengths: NDArray[np.int32]  # (C,)
    types: NDArray[np.uint8]  # (R,) indices in ALPHABET
    secondary: NDArray[np.uint8]  # (R,) indices in SECONDARY_STATES
    torsions: NDArray[np.int8]  # (3, R) phi, psi, omega in TORSION_UNIT; 0 where a chain end leaves none
    ca_steps: NDArray[np.int8]  # (3, R) x, y, z from the CA before, in POSITION_UNIT

    @classmethod
    def from_entries(cls, entries: Iterable[Entry]) -> Library:
        """Split chains at breaks and at incomplete backbones, and drop pieces too short to use."""
        pieces = sorted((piece for entry in entries for piece in _encode(entry)), key=lambda x: x.clusters[0])
        if not pieces:
            raise InputError(f"Nothing to build a library from: {NO_USABLE_CHAIN}.")
        return cls(*(np.concatenate([getattr(x, f.name) for x in pieces], axis=-1) for f in fields(cls)))

    @staticmethod
    @cache
    def packaged() -> Library:
        return Library.load(PACKAGED)

    @classmethod
    def load(cls, path: str | Path) -> Library:
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                assert archive.zip is not None
                unpacked = sum(member.file_size for member in archive.zip.filelist)
                check_depth(Path(path), Path(path).stat().st_size, unpacked)
                version = archive["funnelfold_library"].item()
                if version != FORMAT_VERSION:
                    raise InputError(
                        f"{path} is a library of format {version}, and this funnelfold reads format "
                        f"{FORMAT_VERSION}. Build it again with `funnelfold library build`."
                    )
                library = cls(*(archive[field.name] for field in fields(cls)))
            library._check()
        except OSError as error:
            raise InputError(f"Cannot read the library {path}: {error.strerror}.") from None
        except KeyError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error:
            raise InputError(
                f"{path} is damaged or is not a library. Make one with `funnelfold library build`."
            ) from None
        return library

    def _check(self) -> None:
        """Kernels index with these arrays and check no bounds."""
        residues = (int(self.lengths.sum()),)
        if not (
            self.ids.shape == self.clusters.shape == self.first_residues.shape == self.lengths.shape
            and self.types.shape == self.secondary.shape == residues
            and self.torsions.shape == self.ca_steps.shape == (3, *residues)
            and (self.types.dtype, self.secondary.dtype, self.torsions.dtype) == ("u1", "u1", "i1")
            and (self.lengths >= SHORTEST_CHAIN).all()
            and (self.types < len(ALPHABET)).all()
            and (self.secondary < 3).all()
        ):
            raise ValueError("inconsistent arrays")

    def to_bytes(self) -> bytes:
        """The contents of a library file."""
        buffer = io.BytesIO()
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        np.savez_compressed(buffer, funnelfold_library=FORMAT_VERSION, **arrays)
        return buffer.getvalue()

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """(C + 1,): chain c holds residues starts[c] to starts[c + 1] - 1."""
        return np.append(0, np.cumsum(self.lengths, dtype=np.int64))

    def without_clusters(self, clusters: Iterable[int]) -> Library:
        """For benchmarks on library chains, whose own structure must not reach their prediction."""
        return self.subset(~np.isin(self.clusters, [int(cluster) for cluster in clusters]))

    def subset(self, chains: NDArray[np.bool_]) -> Library:
        """The chains that a (C,) mask marks."""
        residues = np.repeat(chains, self.lengths)
        by_chain = {name: getattr(self, name)[chains] for name in _BY_CHAIN}
        return Library(
            **by_chain, **{name: getattr(self, name).compress(residues, -1) for name in _BY_RESIDUE}
        )

    def index(self, chain_id: str) -> int:
        """Where the first chain of this id is."""
        return int(self.ids.tolist().index(chain_id))

    def span(self, index: int) -> slice:
        """A chain's place in the per-residue arrays."""
        return slice(self.starts[:-1][index], self.starts[1:][index])

    def sequence(self, index: int) -> str:
        return "".join(ALPHABET[residue] for residue in self.types[self.span(index)])

    def chain_torsions(self, index: int) -> Floats:
        """(L, 3), NaN at the ends."""
        torsions = np.ascontiguousarray(self.torsions[:, self.span(index)].T * TORSION_UNIT)
        torsions[0, PHI] = torsions[-1, PSI] = torsions[-1, OMEGA] = np.nan
        return torsions

    def structure(self, index: int) -> Structure:
        """A chain's CA atoms as stored, with N, C, O and CB rebuilt around them."""
        ca = np.cumsum(self.ca_steps[:, self.span(index)].T, axis=0) * POSITION_UNIT
        sequence = self.sequence(index)
        coordinates = rebuild_backbone(sequence, self.chain_torsions(index), ca)
        return Structure.numbered(sequence, coordinates, int(self.first_residues[index]))


def usable_pieces(structure: Structure) -> list[slice]:
    """The unbroken stretches with a whole backbone that are long enough for a library."""
    complete = np.isfinite(structure.coordinates[:, [N, CA, C, O]]).all(axis=(1, 2))
    joined = structure.bonded_to_next & complete & np.roll(complete, -1)
    edges = pairwise([0, *np.flatnonzero(~joined) + 1])
    return [slice(start, stop) for start, stop in edges if stop - start >= SHORTEST_CHAIN]


def _encode(entry: Entry) -> Iterator[Library]:
    """A library of one chain for each usable piece of an entry."""
    structure = entry.structure
    torsions, secondary = backbone_torsions(structure), three_states(entry.dssp)
    for piece in usable_pieces(structure):
        ca = np.rint(structure.ca[piece] / POSITION_UNIT)
        yield Library(
            np.array([entry.id]),
            np.array([entry.cluster], np.int32),
            np.array([structure.labels.numbers[piece.start]], np.int32),
            np.array([len(ca)], np.int32),
            structure.types[piece],
            secondary[piece],
            # Through a wider integer, so that +180 degrees wraps around to -180.
            np.rint(np.nan_to_num(torsions[piece].T) / TORSION_UNIT).astype(int).astype(np.int8, order="C"),
            np.diff(ca, axis=0, prepend=ca[:1]).T.astype(np.int8, order="C"),
        )
