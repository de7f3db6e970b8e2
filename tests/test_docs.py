"""The manual's Python examples run as they are written."""

import re
import shutil
from pathlib import Path

import pytest

from funnelfold.formats.pdb import pdb_text

ROOT = Path(__file__).parents[1]
PRINTED = {
    "assessing.md": "007 Null 008",
    "language-model.md": "(53, 53) (53, 36, 36)",
    "predicting.md": "ubiquitin_rank1.pdb",
    "scoring.md": "model.pdb 100.0 72",
}
EXAMPLES = [
    (page.name, code)
    for page in sorted((ROOT / "docs").glob("*.md"))
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize(("page", "code"), EXAMPLES, ids=[page for page, _ in EXAMPLES])
def test_example(page, code, protein, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "models").mkdir()
    for name in ("native.pdb", "models/model.pdb"):
        (tmp_path / name).write_text(pdb_text(protein))
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert PRINTED[page] in capsys.readouterr().out
