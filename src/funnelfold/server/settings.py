"""Where the service listens, whom it answers, and its limits. Nothing heavy is imported here."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path

from funnelfold.errors import InputError

SHORTEST_TOKEN = 16


def as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host == "localhost"


@dataclass(frozen=True, kw_only=True)
class Limits:
    upload_megabytes: int = 20  # of one request, and of its files once unpacked
    residues: int = 2500  # of a chain to predict or refine
    records: int = 100  # sequences, or files to score, in one job
    queue: int = 500  # jobs that wait


@dataclass(frozen=True, kw_only=True)
class Settings:
    data: Path
    host: str = "127.0.0.1"
    port: int = 8642
    token: str | None = None
    names: tuple[str, ...] = ()  # by which browsers may know the server, beside its addresses
    threads: int | None = None
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        if self.token is None and (self.names or not is_loopback(self.host)):
            raise InputError(
                "A server that other machines can reach needs a token. Set FUNNELFOLD_TOKEN to a secret of "
                f"{SHORTEST_TOKEN} or more characters, such as the output of `openssl rand -hex 16`."
            )
        if self.token is not None and len(self.token) < SHORTEST_TOKEN:
            raise InputError(f"The token must have {SHORTEST_TOKEN} or more characters.")
