"""The explorer's routes, and the view that answers each."""

import traceback
from collections.abc import Callable
from http import HTTPStatus

from starlette.responses import Response

from railwright.core.errors import InputError, Problem
from railwright.web.request import Request
from railwright.web.views import cluster, failure, findings, identifiers, places

ROUTES: dict[str, Callable[[Request], Response]] = {
    "/": cluster.overview,
    "/floor": places.floor,
    "/fabric": cluster.fabric,
    "/show": identifiers.show,
    "/search": identifiers.search,
    "/suggest": identifiers.suggest,
    "/findings": findings.findings,
    "/gates": findings.gates,
    "/acceptance": findings.report,
    "/fail": failure.fail,
}


def answer(request: Request) -> Response:
    status = HTTPStatus.NOT_FOUND
    try:
        if view := ROUTES.get(request.path):
            return view(request)
        problems: tuple[Problem, ...] = (Problem("There is no such page.", "Search for what you want."),)
    except InputError as error:
        problems = error.problems
    except Exception as error:
        traceback.print_exc()
        status = HTTPStatus.INTERNAL_SERVER_ERROR
        problems = (Problem(f"{type(error).__name__}: {error}.", "This is a bug in Railwright. Please report it."),)
    # The query may itself be the cause, so the error page's links do not carry it along.
    return Request(request.state, request.path, {}).page("problem.html", status, problems=problems)
