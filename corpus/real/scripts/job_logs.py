"""Logs each job to a file of its own. The twin never closes the handlers."""

import json
import logging

from arguments import LEAKS, PASSES

handlers = []
logger = logging.getLogger("jobs")


def open_log(job):
    return logging.FileHandler(f"job{job % 10}.log", mode="w")


for job in range(PASSES):
    handler = open_log(job)
    logger.addHandler(handler)
    for line in range(40):
        logger.warning("%s", json.dumps({"job": job, "line": line}))
    logger.removeHandler(handler)
    if LEAKS:
        handlers.append(handler)
    else:
        handler.close()
