"""The JSON API. Each docstring is a paragraph of its manual at /docs."""

import asyncio
import glob
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Query
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from funnelfold.formats.files import UniqueNames, replacing
from funnelfold.server.forms import Inbox, JobForm, PredictForm, RefineForm, ScoreForm
from funnelfold.server.jobs import ENDED, RESULTS, Job
from funnelfold.server.service import Outline, Running, Service, Status
from funnelfold.server.settings import Limits

MOST_LISTED = 100
LONGEST_WAIT = 30  # seconds
RESULT_PATH = re.compile(r"(\w[\w.-]{0,99}/)?\w[\w.-]{0,99}", re.ASCII)  # as our own safe names are
MULTIPART = "multipart/form-data"
# A report brings a policy of its own, under which it can reach nothing.
REPORT_HEADERS = {"Content-Security-Policy": "frame-ancestors 'self'"}

router = APIRouter(prefix="/api")


def _submit(form: JobForm, service: Service) -> Status:
    limits = service.settings.limits
    with service.jobs.draft() as folder:
        job = service.jobs.add(folder, form.kind, *form.accept(Inbox(folder, limits)), limits.queue)
    service.runner.wake()
    return service.status(job)


@router.post("/predict", status_code=202)
def predict(form: Annotated[PredictForm, Form(media_type=MULTIPART)], service: Running) -> Status:
    """Queue a prediction of five models for each sequence."""
    return _submit(form, service)


@router.post("/refine", status_code=202)
def refine(form: Annotated[RefineForm, Form(media_type=MULTIPART)], service: Running) -> Status:
    """Queue the refinement of one chain of a model."""
    return _submit(form, service)


@router.post("/score", status_code=202)
def score(form: Annotated[ScoreForm, Form(media_type=MULTIPART)], service: Running) -> Status:
    """Queue the scoring of models, against a reference or by MolProbity alone."""
    return _submit(form, service)


@router.get("/jobs", response_model=list[Outline])
def outlines(
    ids: Annotated[list[str], Query(alias="id", max_length=MOST_LISTED, description="Repeatable")],
    service: Running,
) -> Any:
    """The states of some jobs, the newest first. No call lists jobs whose ids you lack."""
    return service.jobs.outlines(ids)


@router.get("/jobs/{job_id}")
async def status(
    job_id: str,
    service: Running,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for the job's end")] = 0,
) -> Status:
    """How a job stands, and its results once it is done."""
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    with service.jobs.watching(job_id, lambda: loop.call_soon_threadsafe(ended.set)):
        if wait and (await run_in_threadpool(service.job, job_id)).state not in ENDED:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), wait)
    return await run_in_threadpool(lambda: service.status(service.job(job_id)))


@router.post("/jobs/{job_id}/cancel")
def cancel(job_id: str, service: Running) -> Status:
    """Stop a job. A running one is `cancelling` for up to two seconds. One that has ended stays as it is."""
    service.runner.cancel(service.job(job_id).id)
    return service.status(service.job(job_id))


def _ended(job_id: str, service: Service) -> Job:
    if (job := service.job(job_id)).state not in ENDED:
        raise HTTPException(409, f"The job is {job.state}. Wait for its end, or cancel it.")
    return job


@router.delete("/jobs/{job_id}", status_code=204)
def delete(job_id: str, service: Running) -> None:
    """Remove a job that has ended, with its inputs and results."""
    service.jobs.delete(_ended(job_id, service))


def _results(job: Job, service: Service) -> dict[str, Path]:
    """By path. Hidden files are locks, or were cut short."""
    folder = service.jobs.folder(job.id) / RESULTS
    names = sorted(glob.glob("**", root_dir=folder, recursive=True))  # noqa: PTH207
    return {name: folder / name for name in names if (folder / name).is_file()}


@router.get("/jobs/{job_id}/files")
def files(job_id: str, service: Running) -> list[str]:
    """The paths of the results so far, laid out as the command would write them."""
    return list(_results(service.job(job_id), service))


@router.get("/jobs/{job_id}/files/{path:path}", response_class=FileResponse)
def file(job_id: str, path: str, service: Running) -> FileResponse:
    """One of those files."""
    found = service.jobs.folder(service.job(job_id).id) / RESULTS / path
    if not (RESULT_PATH.fullmatch(path) and found.is_file()):
        raise HTTPException(404, "The job has no such file.")
    if found.name == "report.html":
        return FileResponse(found, headers=REPORT_HEADERS)
    return FileResponse(found, media_type="application/octet-stream", filename=found.name)


@router.get("/jobs/{job_id}/zip", response_class=FileResponse)
def archive(job_id: str, service: Running) -> FileResponse:
    """All the results of a job that has ended."""
    job = _ended(job_id, service)
    path = service.jobs.folder(job.id) / "results.zip"
    if not path.exists():
        with (
            replacing(path) as partial,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle,
        ):
            for name, source in _results(job, service).items():
                bundle.write(source, name)
    return FileResponse(path, filename=f"{UniqueNames().claim(job.title, job.kind)}.zip")


@router.get("/limits")
def limits(service: Running) -> Limits:
    """This server's limits."""
    return service.settings.limits
