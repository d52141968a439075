"""The page's routes. They lie under a secret path, out of reach of other pages and of this machine's other users."""

import json
import secrets
import time
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from judgevet import limits
from judgevet.adapters.inbound.http.admission import Admission
from judgevet.adapters.inbound.http.app import failure_response
from judgevet.adapters.inbound.http.refusal import Refusal
from judgevet.documents import encode, load_json
from judgevet.errors import ErrorKind, InputError, declared
from judgevet.files import read_bytes
from judgevet.labelling import Labelling, Task
from judgevet.labelling.state import Goal
from judgevet.labelling.wording import intended_policy
from judgevet.pictures import thumbnail
from judgevet.questions import Choice, Noul, Question, as_questions, type_name
from judgevet.state import state_text

_FILES = {"": "text/html", "page.css": "text/css"} | dict.fromkeys(
    ("page.js", "row.js", "setup.js", "shared.js"), "text/javascript"
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PICTURE_SIDE = 1600
# A tab that has not been heard from for this long has been closed, and its row goes to another.
_LEASE_SECONDS = 90
_SAMPLES = 5


class Page:
    """What the page can ask for. The questions can be changed there only if no file gave them."""

    def __init__(self, work: Labelling, *, has_questions_file: bool, has_policy_file: bool) -> None:
        self._work, self._desk = work, work.desk
        self._fixed = {"questions": has_questions_file, "policy": has_policy_file}
        self._leases: dict[str, tuple[str, float]] = {}

    def status(self, tab: str) -> dict[str, Any]:
        store = self._work.store
        if tab in self._leases:
            self._leases[tab] = self._leases[tab][0], time.monotonic()
        return {
            "progress": self._desk.progress,
            "activity": store.get("activity", str),
            "failure": store.get("failure", str),
            "wording": store.get("wording", str),
            "has_goal": store.get("goal", Goal) is not None,
        }

    def setup(self, tab: str) -> dict[str, Any]:
        store = self._work.store
        samples = [_shown(self._desk.task(each.key)) for each in store.rows("NOT reserved", limit=_SAMPLES)]
        questions = [{"id": name, **_described(question)} for name, question in store.questions.items()]
        return {"questions": questions, "samples": samples, "fixed": self._fixed, "output": str(self._work.output)}

    def ask(self, tab: str, questions: Any, passing: Mapping[str, object]) -> dict[str, Any]:
        typed = self._work.store.questions if self._fixed["questions"] else as_questions(questions)
        self._work.ask(typed, None if self._fixed["policy"] else intended_policy(typed, passing))
        return self.next(tab)

    def next(self, tab: str) -> dict[str, Any]:
        now = time.monotonic()
        self._leases = {
            other: lease for other, lease in self._leases.items() if other != tab and now - lease[1] < _LEASE_SECONDS
        }
        tasks = self._desk.tasks(1, {key for key, _ in self._leases.values()}) or self._desk.tasks(1)
        return self._showing(tab, tasks[0] if tasks else None)

    def answer(self, tab: str, key: str, labels: Mapping[str, Any] | None) -> dict[str, Any]:
        return {"number": self._desk.answer(key, labels), **self.next(tab)}

    def undo(self, tab: str, number: int) -> dict[str, Any]:
        return self._showing(tab, self._desk.undo(number))

    def earlier(self, tab: str, search: str) -> dict[str, Any]:
        found = self._desk.earlier(search)
        return {
            "rows": [
                {"task": _shown(each.task), "skipped": each.skipped, "reworded": each.reworded, "doubt": each.doubt}
                for each in found
            ]
        }

    def wish(self, tab: str, stage: str) -> dict[str, Any]:
        if stage not in ("teach", "check", "done"):
            raise InputError("there is no such stage")
        self._desk.wish(stage)  # type: ignore[arg-type]
        return self.status(tab)

    def _showing(self, tab: str, task: Task | None) -> dict[str, Any]:
        if task is not None:
            self._leases[tab] = task.key, time.monotonic()
        return {"task": task and _shown(task), **self.status(tab)}


def create_page_app(work: Labelling, page: Page) -> tuple[Starlette, str]:
    """The app, and the path at which its page is."""
    root, admission = f"/{secrets.token_urlsafe(16)}/", Admission(None, ())
    actions: dict[str, Callable[..., object]] = {
        action.__name__: action
        for action in (page.status, page.setup, page.ask, page.next, page.answer, page.undo, page.earlier, page.wish)
    }

    async def respond(request: Request) -> Response:
        admission.check_host(request)
        name = request.path_params["name"]
        is_own = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if (
            request.method == "POST"
            and is_own
            and request.headers.get("content-type") == "application/json"
            and name in actions
        ):
            if int(request.headers.get("content-length", limits.BODY_BYTES)) > limits.DEFINITION_BYTES:
                raise Refusal("the request is too large", 413, kind=ErrorKind.TOO_LONG)
            reply = actions[name](**load_json((await request.body()).decode()))
            return Response(encode(reply), media_type="application/json")
        if request.method == "GET" and name in _FILES:
            return Response(files(__package__).joinpath(name or "page.html").read_bytes(), media_type=_FILES[name])
        if request.method == "GET" and is_own and name == "picture":
            path = work.desk.task(request.query_params["key"]).images[int(request.query_params["at"])]
            shrunk = await run_in_threadpool(lambda: thumbnail(read_bytes(path, limits.PHOTO_BYTES), _PICTURE_SIDE))
            return Response(shrunk, media_type="image/jpeg")
        raise Refusal(
            "there is no such route, or not for another page", 404 if is_own else 403, kind=ErrorKind.FORBIDDEN
        )

    async def endpoint(request: Request) -> Response:
        try:
            response = await respond(request)
        except Exception as error:
            response = failure_response(declared(error))
        response.headers.update(_HEADERS)
        return response

    return Starlette(routes=[Route(root + "{name:path}", endpoint, methods=["GET", "POST"])]), root


def _shown(task: Task) -> dict[str, Any]:
    """As text throughout, since JavaScript would round a long number."""
    state = task.state
    parts = state.items() if isinstance(state, Mapping) else [("", state)]
    fields = [
        (name, value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=float))
        for name, value in parts
    ]
    facts = {"id": str(task.id), "key": task.key, "labels": task.labels, "suggestions": task.suggestions}
    return {**facts, "fields": [field for field in fields if field != ("", "")], "images": len(task.images)}


def _described(question: Question) -> dict[str, Any]:
    def text(wording: Any) -> str:
        return "" if wording is None else state_text(wording)

    options: list[tuple[object, str, str]]
    if isinstance(question, Noul):
        sides = question.criteria or {}
        options = [(True, "yes", text(sides.get("true"))), (False, "no", text(sides.get("false")))]
    elif isinstance(question, Choice):
        options = [(label, label, text(description)) for label, description in question.criteria.items()]
    else:
        options = [(level, text(wording), "") for level, wording in enumerate(question.criteria)]
    return {"type": type_name(question), "instructions": text(question.instructions), "options": options}
