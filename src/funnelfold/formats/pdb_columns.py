"""The columns of PDB atom records, in which gemmi would read anything that is not a number as zero."""

import re

import numpy as np

from funnelfold.errors import InputError

# Columns 21-54 of a usual record: 9 is a digit, # a digit, sign or space, and ? anything.
_START, _TEMPLATE = 20, " ?###9????####.999####.999####.999"
_ALLOWED = {" ": b" ", ".": b".", "9": b"0123456789", "#": b" -0123456789"}
_CLASS_BITS = bytes(
    sum(1 << bit for bit, some in enumerate(_ALLOWED.values()) if byte in some) | 128 for byte in range(256)
)
_WANTED_BITS = np.array(
    [128 if sign == "?" else 1 << list(_ALLOWED).index(sign) for sign in _TEMPLATE], np.uint8
)

_INDENTED_ATOM = re.compile(rb"(?!#)\W[ \t]*+.{0,9}(ATOM|HETATM) +\d")
_NUMBER = re.compile(rb" *[-+]?(\d+\.?\d*|\.\d+) *")
# Force fields' names that spill into column 21, which otherwise holds the first letter of a long chain id.
_FOUR_LETTER_NAME = re.compile(rb"HIS[DEHP]|LYS[HN]|CYS[H2]|ASP[HP]|GLU[HP]")
_TWO_LETTER_CHAIN = re.compile(rb"\nATOM.{13}(?:ALA|GLY|LEU|SER|VAL)\S")


def _unusual_lines(data: bytes) -> list[int]:
    """Where each line starts that may be an atom record and does not follow the template."""
    raw = np.frombuffer(data + bytes(_START + len(_TEMPLATE)), np.uint8)
    starts = np.flatnonzero(raw == ord("\n")) + 1
    fields = np.ndarray(len(data) + 1, f"V{len(_TEMPLATE)}", raw, _START, (1,))[starts]
    bits = np.frombuffer(fields.tobytes().translate(_CLASS_BITS), np.uint8).reshape(len(starts), -1)
    misfits = ((bits & _WANTED_BITS) == 0).view(f"S{len(_TEMPLATE)}")[:, 0]
    return starts[misfits != b""].tolist()


def checked_pdb(text: str, first_line: int) -> bytes:
    """Text that starts with a newline, made ready for gemmi."""
    data = text.encode("ascii", "replace") + b"\n"
    spills = []
    for start in _unusual_lines(data):
        line = data[start : start + 80].partition(b"\n")[0]
        if _INDENTED_ATOM.match(line):
            fault = "an atom record must start in column 1"
        elif line[:4].upper() not in (b"ATOM", b"HETA"):
            continue
        elif len(line) < 54 or not all(_NUMBER.fullmatch(line[at : at + 8]) for at in (30, 38, 46)):
            fault = f"{line[30:54].decode()!r} in columns 31-54 is not three coordinates"
        elif not line[22:26].strip(b" -").isalnum():
            fault = f"{line[22:26].decode()!r} in columns 23-26 is not a residue number"
        else:
            if _FOUR_LETTER_NAME.match(line, 17):
                spills.append(start + _START)
            continue
        number = first_line + data.count(b"\n", 0, start) - 1
        raise InputError(f"line {number}: {fault}.")
    if not spills or _TWO_LETTER_CHAIN.search(data):
        return data
    mended = np.frombuffer(data, np.uint8).copy()
    mended[spills] = ord(" ")
    return mended.tobytes()
