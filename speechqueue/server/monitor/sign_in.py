"""Signing a browser in with the token, and out again."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from speechqueue.server.access import Access
from speechqueue.server.sessions import Sessions
from speechqueue.server.templating import render_page

router = APIRouter()

_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")  # To a browser, `//` and `/\` start another host.


@router.get("/sign-in")
def sign_in_form(request: Request) -> Response:
    if request.state.admitted:
        return RedirectResponse("/", 303)
    return render_page(request, "sign_in", next="/", wrong=False)


@router.post("/sign-in")
def sign_in(
    request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    access: Access = request.app.state.access
    if not access.is_token(token.strip()):
        return render_page(request, "sign_in", 401, next=next, wrong=True)
    response = RedirectResponse(next if _OWN_PAGE.fullmatch(next) else "/", 303)
    _sessions(request).sign_in(request, response)
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    response = RedirectResponse("/sign-in", 303)
    _sessions(request).sign_out(request, response)
    return response


def _sessions(request: Request) -> Sessions:
    sessions: Sessions = request.app.state.sessions
    return sessions
