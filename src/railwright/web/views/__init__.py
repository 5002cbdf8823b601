"""Each address, and the view that answers it."""

import traceback
from collections.abc import Callable
from http import HTTPStatus

from starlette.responses import Response

from railwright.core.errors import InputError, Problem
from railwright.web.request import Request
from railwright.web.views import cluster, failure, findings, places, things

ROUTES: dict[str, Callable[[Request], Response]] = {
    "/": cluster.overview,
    "/floor": places.floor,
    "/fabric": cluster.fabric,
    "/show": things.show,
    "/search": things.search,
    "/suggest": things.suggest,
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
        problems = (Problem(f"{type(error).__name__}: {error}.", "This is a fault in Railwright. Please report it."),)
    # What was asked for may itself be the fault, so none of it goes along.
    return Request(request.state, request.path, {}).page("problem.html", status, problems=problems)
