"""The app's addresses and their guards. All lie under a secret token, on the loopback address."""

import logging
import re
import secrets
import socket
from importlib.resources import files
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from waitress import create_server
from werkzeug.exceptions import HTTPException

from mmreswvl.errors import InputError
from mmreswvl.review.desk import Desk, Excluded
from mmreswvl.review.drafts import Conflict
from mmreswvl.review.records import Record
from mmreswvl.steps import exact_rate
from mmreswvl.video import Recording
from mmreswvl.video.probe import MAX_DURATION_S

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 1 << 20
THREADS = 8
# Any port, so that it can be forwarded through ssh.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src blob: data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_server(desk: Desk, port: int) -> tuple[Any, str]:
    """A server that listens and is yet to `run()`, and its address. Port 0 takes a free one."""
    # In the path and not in a cookie, which every other port of this machine would be sent too.
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"port {port} cannot be used ({error}); choose another") from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        make_app(desk, token),
        sockets=[listener],
        threads=THREADS,
        max_request_body_size=MAX_REQUEST_BYTES,
    )
    return server, f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/"


def make_app(desk: Desk, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    _guard(app, token)
    _explain_errors(app)
    shared = files("mmreswvl.reports") / "templates"
    pages = [*(files("mmreswvl.review") / "static").iterdir()]
    pages += [shared / "timeline.js", shared / "timeline.css"]
    content = {page.name: page.read_bytes() for page in pages}
    case = f"/{token}/cases/<identifier>"

    def find(identifier: str) -> Recording:
        return desk.find(identifier) or abort(404, "The study has no such recording.")

    @app.get(f"/{token}/")
    @app.get(f"/{token}/<name>")
    def page(name: str = "index.html") -> Response:
        if name not in content:
            abort(404)
        return Response(content[name], mimetype=_TYPES[name.rpartition(".")[2]])

    @app.get(f"/{token}/cases")
    def overview() -> Record:
        return desk.overview()

    @app.get(case)
    def open_case(identifier: str) -> Record:
        return desk.open(find(identifier))

    @app.get(f"{case}/status")
    def status(identifier: str) -> Record:
        return desk.row(find(identifier))

    @app.get(f"{case}/pictures/<int:step>")
    def picture(identifier: str, step: int) -> Response:
        rate = exact_rate(request.args.get("rate", 1.0, float))
        if step > MAX_DURATION_S * rate:
            abort(404)
        try:
            jpeg = desk.picture(find(identifier), step, rate)
        except Excluded:
            return jsonify(absent="excluded")
        return Response(jpeg, mimetype="image/jpeg") if jpeg else jsonify(absent="missing")

    @app.post(f"{case}/<any(draft, approval, withdrawal):action>")
    def change(identifier: str, action: str) -> Record:
        recording, sent = find(identifier), request.get_json()
        if not isinstance(sent, dict) or not {"revision", "labels"} <= sent.keys():
            abort(400, "A change must hold a revision and labels.")
        if action == "draft":
            desk.save(recording, sent["revision"], sent["labels"])
        elif action == "approval":
            desk.approve(recording, sent["revision"], sent["labels"], sent.get("by"))
        else:
            desk.withdraw(recording, sent["revision"])
        return {"revision": sent["revision"] + 1}

    return app


def _guard(app: Flask, token: str) -> None:
    @app.before_request
    def refuse_strangers() -> None:
        host = request.headers.get("Host", "")
        own_origin = f"http://{host}"
        if not _OWN_HOST.fullmatch(host) or request.headers.get("Origin", own_origin) != own_origin:
            abort(403, "Only this app's own page may ask.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the address that `mmreswvl review` printed; it is new at each start.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def _explain_errors(app: Flask) -> None:
    def as_text(text: object, status: int | None) -> Response:
        return Response(str(text).encode(errors="replace"), status, mimetype="text/plain")

    app.register_error_handler(HTTPException, lambda error: as_text(error.description, error.code))
    app.register_error_handler(InputError, lambda error: as_text(error, 400))
    app.register_error_handler(Conflict, lambda error: as_text(error, 409))
    app.register_error_handler(OSError, lambda error: as_text(error, 500))
