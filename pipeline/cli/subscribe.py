"""`irwatch subscribe`."""

import json
import signal
import sys
import threading
from datetime import datetime
from itertools import cycle, zip_longest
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
    bearing = f"  {track['azimuth_deg']:.1f} deg" if "azimuth_deg" in track else ""
    line = (
        f"{when}  {message['node']} #{message['seq']}  {message['camera']}  {message['event']:<6}  "
        f"{track['label']} {track['confidence']:.2f} at {x + width / 2:.0f},{y + height / 2:.0f}  "
        f"{width:.0f}x{height:.0f} px{bearing}{reason}"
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
        list[int] | None,
        typer.Option(
            min=0,
            metavar="SEQ",
            help="Start after this message; one for each ENDPOINT. 0 gives all.",
        ),
    ] = None,
    journal: Annotated[
        list[str] | None,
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
    if journal and len(journal) != len(since or []):
        raise InputError("--journal: says where --since counts; give both for each ENDPOINT")
    if since and len(since) != len(endpoints) and since != [0]:
        raise InputError("--since: each irwatch numbers its own; give one for each ENDPOINT, or 0")
    places = [subscriber.Place(*each) for each in zip_longest(since or [], journal or [])]
    publishers = [
        subscriber.Publisher(parse_endpoints(endpoint, catch_up_port, "ENDPOINT"), own, place)
        for endpoint, own, place in zip(endpoints, cycle(credentials), cycle(places or [None]))
    ]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for message in subscriber.subscribe(publishers, threading.Event()):
            print_alert(message)
    except KeyboardInterrupt:
        pass
