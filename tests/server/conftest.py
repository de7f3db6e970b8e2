import shutil

import pytest

from benchmarks.server.running import CHEAP, Server

CAGE = "NLYIQWLKDGGPSSGRPPPS"
BROWSER_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    *("--no-first-run", "--enable-unsafe-swiftshader"),
]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    limits = "--max-upload", "1", "--max-residues", "100", "--max-records", "3", "--max-queue", "20"
    with Server(tmp_path_factory.mktemp("server") / "data", "--threads", "1", *limits) as running:
        yield running


@pytest.fixture(scope="session")
def predicted(server):
    """A finished job whose header and file names are awkward, with two restraints."""
    files = {
        "fasta": ("../../x.fasta", f'>../<b>cage</b> </script><img src=x id="mark"> & {{{{7*7}}}}\n{CAGE}\n'),
        "restraints": ("C:\\Users\\me\\known.tsv", "residue1\tresidue2\n6\t18\n3\t19\n"),
    }
    return server.end(server.submit("predict", files, first_residue=1, **CHEAP))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
