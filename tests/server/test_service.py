import gzip
import io
import re
import sqlite3
import zipfile

import pytest
from typer.testing import CliRunner

import funnelfold
from benchmarks.server import kills
from benchmarks.server.running import CHEAP, is_alive, until
from funnelfold.cli.main import app
from funnelfold.server.guard import Guard
from funnelfold.server.jobs import Jobs
from funnelfold.server.settings import Settings

PEPTIDE = "GYDPETGTWG"
LONG = {"sequence": "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDG", **CHEAP, "effort": "thorough"}


def test_a_prediction_has_its_files_and_a_zip_of_them(server, predicted):
    (row,) = predicted["results"]
    assert (predicted["state"], row["length"], row["name"]) == ("done", 20, "b_cage_b")
    assert re.fullmatch("[0-9a-f]{32}", predicted["id"]) and "of your 2 restraints" in str(predicted["notes"])
    files = server.files(predicted["id"])
    assert {*row["models"], row["report"], "summary.tsv", "b_cage_b/b_cage_b.pml"} <= files.keys()
    bundle = zipfile.ZipFile(io.BytesIO(server.client.get(f"/api/jobs/{predicted['id']}/zip").content))
    assert {name: bundle.read(name) for name in bundle.namelist()} == files


def test_names_and_headers_stay_text_and_stay_in_the_folder(server, predicted):
    job = predicted["id"]
    inputs = server.data / "jobs" / job / "inputs"
    assert {str(x.relative_to(inputs)) for x in inputs.glob("*/*")} == {
        "fasta/x.fasta",
        "restraints/known.tsv",
    }
    assert not list(server.data.parent.glob("*.fasta")) and server.data.stat().st_mode & 0o077 == 0
    for path in (f"/jobs/{job}", f"/api/jobs/{job}/files/{predicted['results'][0]['report']}"):
        text = server.client.get(path).text
        assert "&lt;img src=x" in text and "<img" not in text and "{{7*7}}" in text
    for path in (
        "%2e%2e/inputs/fasta/x.fasta",
        "%2e%2e/%2e%2e/%2e%2e/jobs.sqlite",
        f"{server.data}/jobs.sqlite",
        ".funnelfold.lock",
        "b_cage_b",
        "a%00b",
        "a" * 300,
    ):
        assert server.client.get(f"/api/jobs/{job}/files/{path}").status_code == 404


def test_scores_are_those_of_the_api(server, predicted, tmp_path):
    files = server.files(predicted["id"])
    for name, path in zip("ab", predicted["results"][0]["models"], strict=False):
        (tmp_path / f"{name}.pdb").write_bytes(files[path])
    uploads = [
        ("models", ("b.pdb.gz", gzip.compress((tmp_path / "b.pdb").read_bytes()))),
        ("models", ("=bad.pdb", b"nothing")),
        ("reference", ("a.pdb", (tmp_path / "a.pdb").read_bytes())),
    ]
    job = server.end(server.submit("score", uploads, scores="rmsd,lddt", details=True))
    (expected,) = funnelfold.score(tmp_path / "b.pdb", tmp_path / "a.pdb", scores="rmsd,lddt")
    good, bad = job["results"]
    assert (good["model"], good["rmsd"]) == ("b.pdb.gz", round(expected.scores["rmsd"], 3))
    assert bad["error"].startswith("bad.pdb: holds no atoms") and job["state"] == "done"
    assert server.files(job["id"]).keys() == {"scores.tsv", "per_residue.tsv", "outliers.tsv"}
    text = server.client.get(f"/jobs/{job['id']}").text
    assert f">{good['rmsd']}<" in text and "bad.pdb: holds no atoms" in text


def test_a_job_that_fails_says_why_and_can_be_deleted(server):
    job = server.end(
        server.submit("predict", {"msa": ("other.a3m", ">q\nMKVLAAGIVW\n")}, sequence=PEPTIDE, **CHEAP)
    )
    assert job["state"] == "failed" and job["error"].startswith("other.a3m")
    assert server.client.delete(f"/api/jobs/{job['id']}").status_code == 204
    assert server.client.get(f"/api/jobs/{job['id']}").status_code == 404
    assert not (server.data / "jobs" / job["id"]).exists()


@pytest.mark.parametrize(
    ("kind", "fields", "files", "status", "cause"),
    [
        ("predict", {}, None, 422, "Paste a sequence"),
        ("predict", {"sequence": "MKV*LA"}, None, 422, "sequence: record 1 (sequence), position 4"),
        ("predict", {"sequence": "MKVL" * 26}, None, 422, "limit of 100"),
        ("predict", {"sequence": ">a\nMKVL\n" * 4}, None, 422, "limit of 3"),
        ("predict", {"sequence": PEPTIDE, "effort": "most"}, None, 422, "effort"),
        ("predict", {"sequence": PEPTIDE, "efort": "quick"}, None, 422, "efort"),
        ("predict", {}, {"fasta": ("a", b"A" * 1_100_000)}, 413, "limit of 1 MB"),
        ("predict", {}, {"fasta": ("a.gz", gzip.compress(b"A" * 1_100_000))}, 422, "unpack"),
        ("refine", {}, {"model": ("m.pdb", b"<html>")}, 422, "m.pdb: holds no atoms"),
        ("score", {"scores": "gdt_ts"}, {"models": ("m.pdb", b"")}, 422, "reference"),
    ],
    ids=range(10),
)
def test_bad_input_is_refused_at_once_and_leaves_nothing(server, kind, fields, files, status, cause):
    before = set(server.data.glob("*/*"))
    answer = server.client.post(f"/api/{kind}", data=fields, files=files)
    assert answer.status_code == status and cause in answer.json()["detail"]
    assert str(server.data) not in answer.text and set(server.data.glob("*/*")) == before


def test_a_body_of_unstated_length_is_held_to_the_limit(server):
    def body():
        yield b'--x\r\nContent-Disposition: form-data; name="fasta"; filename="a"\r\n\r\n'
        yield b"A" * 1_100_000

    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert server.client.post("/api/predict", content=body(), headers=headers).status_code == 413


def test_a_full_queue_and_cancelling(server, predicted):
    first = server.submit("predict", **LONG)
    assert until(lambda: server.status(first)["step"])["total"] > 0
    waiting = [server.submit("predict", **LONG) for _ in range(20)]
    assert [server.status(job)["ahead"] for job in waiting] == list(range(1, 21))
    assert server.client.post("/api/predict", data=LONG).status_code == 429
    assert server.client.delete(f"/api/jobs/{first}").status_code == 409
    for job in waiting:
        assert server.client.post(f"/api/jobs/{job}/cancel").json()["state"] == "cancelled"
    server.client.post(f"/api/jobs/{first}/cancel")
    answer = server.client.get(f"/api/jobs/{first}?wait=30")
    assert answer.json()["state"] == "cancelled" and answer.elapsed.total_seconds() < 25
    assert server.client.post(f"/api/jobs/{predicted['id']}/cancel").json()["state"] == "done"
    assert server.end(server.submit("predict", sequence=PEPTIDE, **CHEAP))["state"] == "done"


def test_a_job_outlives_its_worker(server, predicted):
    (worker,) = server.workers()
    worker.suspend()
    job = server.submit("predict", sequence=PEPTIDE, **CHEAP)
    until(lambda: server.status(job)["state"] == "running")
    worker.kill()
    assert server.end(job)["state"] == "done" and not is_alive(worker)


def test_jobs_and_results_outlive_a_killed_server(server, predicted):
    before = server.files(predicted["id"])
    interrupted, waiting, cancelled = (server.submit("predict", sequence=PEPTIDE, **CHEAP) for _ in range(3))
    server.client.post(f"/api/jobs/{cancelled}/cancel")
    until(lambda: (status := server.status(interrupted))["step"] or status["ended"])
    state = server.status(cancelled, wait=30)["state"]
    server.stop(kill=True)
    server.start()
    assert [server.end(job)["state"] for job in (interrupted, waiting, cancelled)] == ["done", "done", state]
    assert kills.is_sound(server.files(interrupted), server.files(waiting))
    assert server.files(predicted["id"]) == before and server.status(predicted["id"]) == predicted


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {"Host": "localhost:1"}, 200),
        ("GET", {"Host": "other.invalid"}, 400),
        ("GET", {"Host": "localhost.other.invalid"}, 400),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("POST", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
        ("POST", {"Origin": "http://other.invalid"}, 403),
        ("POST", {"Origin": "http://127.0.0.1:1"}, 403),
        ("POST", {"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_sites_are_refused(server, method, headers, status):
    path = "/api/limits" if method == "GET" else "/api/predict"
    assert server.client.request(method, path, headers=headers).status_code == status


def test_the_token_admits_programs_and_browsers(tmp_path):
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    from funnelfold.server import pages, routes
    from funnelfold.server.service import Service

    token, inner = "correct horse battery", FastAPI()
    settings = Settings(data=tmp_path, token=token, names=("testserver",))
    inner.state.service = Service(settings, Jobs(tmp_path), None)
    inner.include_router(routes.router)
    inner.include_router(pages.router)
    client = TestClient(Guard(inner, settings))  # in this process, with no socket
    for given, status in (("", 401), (f"Bearer {token}x", 401), (f"Bearer {token}", 200)):
        assert client.get("/api/limits", headers={"Authorization": given}).status_code == status
    assert client.get("/score").url.path == "/login"
    assert client.post("/login", data={"token": "wrong"}).status_code == 401
    assert client.post("/login", data={"token": token, "next": "/score"}).url.path == "/score"
    assert client.get("/api/limits").status_code == 200 and token not in str(client.cookies)
    assert client.post("/login", data={"token": token, "next": "//other.invalid"}).url == "http://testserver/"


def test_any_other_address_needs_a_token(tmp_path):
    for reach in ({"host": "0.0.0.0"}, {"host": "::"}, {"host": ""}, {"names": ("fold.example",)}):
        with pytest.raises(funnelfold.InputError, match="needs a token"):
            Settings(data=tmp_path, **reach)
    with pytest.raises(funnelfold.InputError, match="16 or more"):
        Settings(data=tmp_path, token="short")


def test_a_folder_in_use_or_of_a_later_format_is_refused(server, tmp_path):
    database = sqlite3.connect(tmp_path / "jobs.sqlite")
    database.execute("PRAGMA user_version = 2")
    database.close()
    for data, cause in ((server.data, "Another server"), (tmp_path, "has format 2")):
        result = CliRunner().invoke(app, ["serve", "--port", "0", "--data", str(data)])
        assert result.exit_code == 2 and cause in result.stderr


def test_the_manual_names_every_call_and_needs_no_other_site(server):
    text = server.client.get("/docs").text
    assert all(path in text for path in server.client.get("/openapi.json").json()["paths"])
    assert "quick | standard | thorough" in text and not re.search(r'(src|href)="(http|//)', text)
