"""A Flask application. `leaking_app` keeps every page that it has rendered."""

import flask

pages = []


def render_page(key):
    return flask.json.dumps({"key": key, "rows": list(range(50))}).ljust(10_000)


def make_app(keeps_pages):
    application = flask.Flask(__name__)

    @application.get("/page.txt")
    def page():
        text = render_page(flask.request.args["key"])
        if keeps_pages:
            pages.append(text)
        return text

    return application


app = make_app(keeps_pages=False)
leaking_app = make_app(keeps_pages=True)
