"""Habits of Python programs, good and bad. The argument names the function that is called in each pass."""

import functools
import logging
import sys
import time
import weakref

PASSES = 1000
errors, losses = [], []
live_documents = weakref.WeakValueDictionary()


class Document:
    def __init__(self, size):
        self.text = b"d" * size

    @functools.cache  # noqa: B019 (This is the leak.)
    def cached_length(self):
        return len(self.text)


def cached_method(step):
    Document(5000).cached_length()


def mutable_default(step, seen=[]):  # noqa: B006 (This is the leak.)
    seen.append(Document(3000))


def kept_traceback(step):
    document = Document(8000)
    try:
        raise ValueError(len(document.text))
    except ValueError as error:
        errors.append(error)


def logger_for_each_job(step):
    logging.getLogger(f"job{step}").context = Document(4000)


def list_of_losses(step):
    losses.append(1 / (step + 1))


def garbage_cycles(step):
    for _ in range(10):
        document = Document(2000)
        document.owner = [document]


def weak_registry(step):
    document = Document(5000)
    live_documents[step] = document


@functools.lru_cache(maxsize=4 * PASSES)
def stated_bound(step):
    """The cache is still filling at the end, but it states its bound."""
    return Document(2000)


def late_import(step):
    if step == PASSES // 2:
        import email.mime.multipart  # noqa: F401
    Document(1000)


def main():
    habit = globals()[sys.argv[1]]
    for step in range(PASSES):
        habit(step)
        time.sleep(0.3 / PASSES)
    for index in range(200):
        print(f"line {index} of the summary")


main()
