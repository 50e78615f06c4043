"""`mmreswvl review`."""

import argparse
import threading
import webbrowser
from functools import partial
from pathlib import Path

from mmreswvl.cli.model_options import add_device_option, add_import_option, prepare_process
from mmreswvl.files import open_private


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, help="the folder that `init` wrote, or its config.py")
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    add_device_option(parser)
    add_import_option(parser)


def run(args: argparse.Namespace) -> None:
    from mmreswvl.log import show_log
    from mmreswvl.onboarding.study import Study
    from mmreswvl.review.desk import Desk
    from mmreswvl.review.predicting import ModelOptions
    from mmreswvl.review.server import make_server

    show_log()
    desk = Desk(Study(args.study), ModelOptions(args.device, partial(prepare_process, args)))
    server, address = make_server(desk, args.port)
    door = desk.folder / "open.html"
    try:
        desk.watcher.start()
        if not args.no_browser:
            _open_browser(door, address)
        print(f"Review at {address}\nEvery change is saved at once. Ctrl+C stops.", flush=True)
        server.run()
    finally:
        desk.watcher.close()
        door.unlink(missing_ok=True)


def _open_browser(door: Path, address: str) -> None:
    """Through a private file, since other users can read the token in a command line."""
    door.parent.mkdir(exist_ok=True)
    door.unlink(missing_ok=True)
    with open_private(door) as file:
        file.write(f'<meta http-equiv="refresh" content="0; url={address}">'.encode())
    threading.Thread(target=webbrowser.open, args=[door.as_uri()], daemon=True).start()
