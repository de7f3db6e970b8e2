"""The pages. Their forms and buttons call the JSON API."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from funnelfold import __version__
from funnelfold.server.guard import COOKIE, LOGIN, cookie_for, same_secret
from funnelfold.server.jobs import ENDED
from funnelfold.server.service import Running

HIDDEN_COLUMNS = (
    "models",
    "report",
    "status",
    "reference_model",
    "reference_chain",
    "number",
    "matched",
    "error",
)

router = APIRouter(include_in_schema=False)
_environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_environment.filters["with_code"] = lambda text: Markup(re.sub("`(.+?)`", r"<code>\1</code>", escape(text)))


def page(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(
        _environment.get_template(f"{name}.html").render(version=__version__, **values), status
    )


@router.get("/")
@router.get("/refine")
@router.get("/score")
def form(request: Request, service: Running) -> Response:
    kind = request.scope["path"].strip("/") or "predict"
    return page("form", tab=kind, limits=service.settings.limits, waiting=service.jobs.unfinished())


@router.get("/jobs/{job_id}")
def job(job_id: str, service: Running) -> Response:
    status = service.status(service.job(job_id))
    rows = status.results
    columns = (
        [x for x in rows[0] if x not in HIDDEN_COLUMNS and any(row[x] is not None for row in rows)]
        if rows
        else []
    )
    return page("job", tab="", job=status, has_ended=status.state in ENDED, columns=columns)


def _fields(schema: dict[str, Any]) -> list[tuple[str, str, str, str]]:
    """Each property's name, kind, default and meaning."""

    def kind(part: dict[str, Any]) -> str:
        part = part.get("anyOf", [part])[0]
        if "enum" in part:
            return " | ".join(part["enum"])
        if "items" in part:
            return f"{kind(part['items'])}s"
        return "file" if "contentMediaType" in part else part.get("format") or part.get("type", "object")

    def default(name: str, part: dict[str, Any]) -> str:
        value = part.get("default")
        return (
            "required"
            if name in schema.get("required", ())
            else ""
            if value in (None, [])
            else str(value).lower()
        )

    parts = schema["properties"].items()
    return [(name, kind(part), default(name, part), part.get("description", "")) for name, part in parts]


@router.get("/docs")
def docs(request: Request) -> Response:
    """Drawn here from the OpenAPI document, since FastAPI's own page needs a CDN."""
    document, calls = request.app.openapi(), []
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, call in methods.items():
            query = [each for each in call.get("parameters", []) if each["in"] == "query"]
            fields = _fields({"properties": {each["name"]: each["schema"] for each in query}})
            for body in call.get("requestBody", {}).get("content", {}).values():
                fields += _fields(schemas[body["schema"]["$ref"].rpartition("/")[2]])
            calls.append((method.upper(), path, call["description"], fields))
    base = str(request.base_url).rstrip("/")
    return page("docs", tab="docs", calls=calls, job=_fields(schemas["Status"]), base=base)


@router.get(LOGIN)
def login_form(next: str = "/") -> Response:
    return page("login", tab="", next=next, is_wrong=False)


@router.post(LOGIN)
def login(
    request: Request, service: Running, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    secret = service.settings.token
    if secret and not same_secret(token.strip(), secret):
        return page("login", 401, tab="", next=next, is_wrong=True)
    answer = RedirectResponse(next if re.fullmatch(r"(/\w+)+", next) else "/", 303)
    if secret:
        answer.set_cookie(COOKIE, cookie_for(secret), httponly=True, secure=request.url.scheme == "https")
    return answer
