"""What the routes and pages share: the running service, and a job as clients see it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel, Field

from funnelfold.server.jobs import Job, Jobs, Kind, State
from funnelfold.server.runner import Runner
from funnelfold.server.settings import Settings


class Step(BaseModel):
    task: str
    done: int
    total: int


class Outline(BaseModel):
    id: str = Field(description="128 random bits. Whoever has it can read, cancel and delete the job")
    kind: Kind
    title: str
    state: State
    created: datetime


class Status(Outline):
    started: datetime | None
    ended: datetime | None
    ahead: int | None = Field(description="While it is queued, the jobs before it")
    step: Step | None = Field(description="While it runs: `task`, and `done` of its `total` steps")
    notes: list[str] = Field(description="What the command would print")
    error: str | None
    options: dict[str, Any]
    results: list[dict[str, Any]] = Field(
        description="The rows of summary.tsv, each with the paths of its `models` and `report`; or the scores"
    )


@dataclass(frozen=True)
class Service:
    settings: Settings
    jobs: Jobs
    runner: Runner

    def job(self, job_id: str) -> Job:
        if job := self.jobs.find(job_id):
            return job
        raise HTTPException(404, "There is no such job.")

    def status(self, job: Job) -> Status:
        fields: dict[str, Any] = vars(job) | {"options": job.request["options"], "step": None}
        fields["ahead"] = self.jobs.unfinished(job) if job.state == "queued" else None
        if job.ended is None and (live := self.runner.live) and live.id == job.id:
            fields |= {"step": live.step, "notes": live.notes}
        return Status(**fields)


async def _service(request: Request) -> Service:
    return request.app.state.service


Running = Annotated[Service, Depends(_service)]
