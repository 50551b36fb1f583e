"""A Starlette application whose handler runs in its pool of threads, behind a bounded cache."""

import functools

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


@functools.lru_cache(maxsize=128)
def rows_for(key):
    return [f"{key}-{index}" for index in range(50)]


def page(request):
    return JSONResponse(rows_for(request.query_params["key"]))


app = Starlette(routes=[Route("/page.txt", page)])
