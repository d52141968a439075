"""The routes. The operator chose the provider and the model; nothing in a request can change them."""

import asyncio
import datetime
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from judgevet import limits
from judgevet.adapters.inbound.gate_request import (
    GateRequest,
    judge_request,
    read_content,
    read_gate_request,
    run_by_size,
)
from judgevet.adapters.inbound.http import bodies
from judgevet.adapters.inbound.http.admission import Admission
from judgevet.adapters.inbound.http.intake import Intake
from judgevet.adapters.inbound.http.refusal import Refusal
from judgevet.adapters.inbound.http.serving import Serving
from judgevet.answers import answer_to_json
from judgevet.documents import encode, printable
from judgevet.errors import ConfigurationError, ErrorKind, InputError, JudgevetError, PolicyError, declared
from judgevet.judge import Judgment
from judgevet.providers import sharing
from judgevet.providers.contract import AnyPort, adapt

_Handle = Callable[[Request], Awaitable[object]]

# How a provider's failure reaches the client. Any other kind is a 502: the provider failed, not the client.
_STATUS = {
    **dict.fromkeys(("request", "too_long", "capability", "blocked", "missing_evidence"), 400),
    **dict.fromkeys(("windows_disagree", "question_changed"), 400),
    "spend_cap": 402,
    "rate_limit": 429,
    "internal": 500,
    "timeout": 504,
}


def create_http_app(
    port: AnyPort,
    *,
    model: str | None = None,
    key: str | None = None,
    hosts: Collection[str] | None = (),
    max_queue: int = limits.QUEUE,
) -> Starlette:
    """An ASGI app that asks `port` for `model`, and holds up to `max_queue` requests.

    `key` is what clients must send. `hosts` are the names, beside loopback, that it answers to; None allows any, and
    needs a key.
    """
    shared = sharing.shared(adapt(port).with_model(model))
    intake = Intake(max_queue)
    started = datetime.date.today().isoformat()

    async def judge(request: Request, read: Callable[[bytes], GateRequest]) -> Judgment:
        async with intake.body(request) as body:
            return await _while_connected(request, judge_request(shared, partial(read, body), len(body)))

    async def system_one(request: Request) -> object:
        bodies.require_type(request.headers, bodies.JSON, bodies.MULTIPART)
        response = (await judge(request, lambda body: bodies.read_system_one(body, request.headers))).response
        answers = {name: answer_to_json(answer) for name, answer in response.answers.items()}
        reply = {"model": response.model, "usage": response.usage, "answers": answers}
        return {**reply, "x_seen_in_training": True} if response.seen_in_training else reply

    async def gate(request: Request) -> object:
        bodies.require_type(request.headers, bodies.JSON)
        judgment = await judge(request, lambda body: read_gate_request(bodies.read_json(body), ignored=("model",)))
        return judgment.to_json()

    async def models(request: Request) -> object:
        description = "Served by judgevet. It answers every request, whichever model the request names."
        return {"models": [{"name": shared.identity.model, "description": description, "release_date": started}]}

    routes = {"POST /v1/systemone": system_one, "POST /v1/gate": gate, "GET /v1/models": models}
    return _app(routes, Admission(key, hosts))


def create_gate_app(
    serving: Serving, *, key: str | None = None, hosts: Collection[str] | None = (), max_queue: int = limits.QUEUE
) -> Starlette:
    """An app for one gate folder. A request has only a state, so a client cannot bring its own rules."""
    intake = Intake(max_queue)

    async def gate(request: Request) -> object:
        bodies.require_type(request.headers, bodies.JSON)
        async with intake.body(request) as body:
            state, pictures = await run_by_size(len(body), lambda: read_content(bodies.read_json(body)))
            return (await _while_connected(request, serving.judge(state, pictures))).to_json()

    async def metrics(request: Request) -> object:
        return Response(serving.metrics.text(), media_type="text/plain; version=0.0.4")

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        watching = asyncio.create_task(serving.watch())
        yield
        watching.cancel()

    return _app({"POST /v1/gate": gate, "GET /metrics": metrics}, Admission(key, hosts), lifespan)


def _app(handlers: Mapping[str, _Handle], admission: Admission, lifespan: Any = None) -> Starlette:
    async def health(request: Request) -> object:
        return {"status": "ok"}

    def route(name: str, handle: _Handle) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                admission.check_sender(request)
                if handle is not health:
                    admission.check_key(request)
                reply = await handle(request)
                return reply if isinstance(reply, Response) else _json(reply)
            except Exception as error:
                return failure_response(declared(error))

        method, path = name.split()
        return Route(path, endpoint, methods=[method])

    routes = [route(name, handle) for name, handle in {**handlers, "GET /health": health}.items()]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route}, lifespan=lifespan)
    app.router.redirect_slashes = False
    return app


async def _while_connected(request: Request, judging: Coroutine[Any, Any, Judgment]) -> Judgment:
    """Once the body has been read, the only message that can come from the client is that it has left."""
    work, leaving = asyncio.create_task(judging), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise Refusal("the client left before the answer", 499, kind=ErrorKind.CANCELLED)
        return work.result()
    finally:
        work.cancel()
        leaving.cancel()


def _json(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(encode(content), status, headers, "application/json")


def _no_route(request: Request, error: Any) -> Response:
    return failure_response(
        Refusal("there is no such route, or not for this method", error.status_code, kind=ErrorKind.ENDPOINT)
    )


def failure_response(error: JudgevetError) -> Response:
    """`error` and `kind` are as on the command line; `detail` is the same in the shape that Jev clients read."""
    message = printable(str(error))
    names = {"too_long": "max_tokens_exceeded", "spend_cap": "billing_error"}
    detail: object = {"error_type": names.get(error.kind, error.kind), "message": message}
    status = error.status if isinstance(error, Refusal) else _STATUS.get(error.kind, 502)
    if status == 401:
        detail = {"error_type": "authentication_error", "message": message}
    elif isinstance(error, InputError | PolicyError) and not isinstance(error, ConfigurationError):
        status, detail = 422, [{"loc": ["body"], "msg": message, "type": error.kind}]
    headers = {"Retry-After": str(math.ceil(min(error.retry_after or 1, 86400)))} if status == 429 else None
    return _json({"error": message, "kind": error.kind, "detail": detail}, status, headers)
