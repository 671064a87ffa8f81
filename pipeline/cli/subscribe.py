"""`irwatch subscribe`."""

import json
import signal
import sys
import threading
from datetime import datetime
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline import defaults
from pipeline.addresses import parse_endpoints
from pipeline.cli import common
from sources.errors import InputError

if TYPE_CHECKING:
    from pipeline.messages import AlertMessage


def _for_people(message: "AlertMessage") -> str:
    track, time = message["track"], message["time"]
    x, y, width, height = track["box"]
    when = f"{time:.2f} s" if message["replay"] else f"{datetime.fromtimestamp(time):%F %T}"
    reason = f" ({message['reason']})" if "reason" in message else ""
    line = (
        f"{when}  #{message['seq']}  {message['camera']}  {message['event']:<6}  "
        f"{track['label']} {track['confidence']:.2f} at {x + width / 2:.0f},{y + height / 2:.0f}  "
        f"{width:.0f}x{height:.0f} px{reason}"
    )
    return "".join(character if character.isprintable() else "?" for character in line)


def print_alert(message: "AlertMessage") -> None:
    """A readable line on a terminal, and JSON anywhere else."""
    sys.stdout.write((_for_people(message) if sys.stdout.isatty() else json.dumps(message)) + "\n")
    sys.stdout.flush()


def subscribe(
    endpoints: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENDPOINT...]", help=f"By default, {defaults.PUBLISH}."),
    ] = None,
    since: Annotated[
        int | None,
        typer.Option(min=0, metavar="SEQ", help="Start after this message; 0 gives all."),
    ] = None,
    journal: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="The journal that --since counts in; a new one is read whole."
        ),
    ] = None,
    catch_up_port: common.CatchUpPortOption = None,
    keys: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="A client's key or its folder; once, or once for each ENDPOINT."
        ),
    ] = None,
) -> None:
    """Print alerts in order, catching up on any that were missed."""
    from pipeline import subscriber
    from pipeline.keys import ClientKeys

    endpoints = endpoints or [defaults.PUBLISH]
    credentials = [ClientKeys.load(path) for path in keys] if keys else [None]
    if len(credentials) not in (1, len(endpoints)):
        raise InputError("--keys: give it once, or once for each ENDPOINT")
    publishers = [
        subscriber.Publisher(parse_endpoints(endpoint, catch_up_port, "ENDPOINT"), own)
        for endpoint, own in zip(endpoints, cycle(credentials))
    ]
    if journal and since is None:
        raise InputError("--journal: says where --since counts; give that too")
    place = None if since is None else subscriber.Place(since, journal)
    if since and len(publishers) > 1:
        raise InputError("--since: each irwatch numbers its own messages; give one ENDPOINT, or 0")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for message in subscriber.subscribe(publishers, place, threading.Event()):
            print_alert(message)
    except KeyboardInterrupt:
        pass
