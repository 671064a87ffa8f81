"""The alert history, its evidence, its verdicts and its export."""

import asyncio
import codecs
import csv
import io
import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from aiohttp import web
from pydantic import BaseModel

from pipeline import history, journal
from pipeline.evidence.store import FILE_NAME, FOLDER, evidence_key
from pipeline.history import Row, Selection
from pipeline.outlets import Outlets

PAGE = 60

_EXPORT_PAGE = 500
_COLUMNS = ("alert_id", "camera", "started", "ended", "reason", "label", "confidence", "verdict")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class _Judgement(BaseModel):
    alert_id: str
    verdict: history.Verdict | None


def _cell(column: str, value: object) -> object:
    if column in ("started", "ended") and isinstance(value, float):
        return datetime.fromtimestamp(value, UTC).isoformat(timespec="milliseconds")
    # A spreadsheet would run it.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


class _Review:
    def __init__(self, outlets: Outlets, state: Path) -> None:
        self._outlets, self._journal, self._folder = outlets, state / journal.FILE, state / FOLDER

    def _select(self, selection: Selection, limit: int) -> list[Row]:
        return history.select(self._journal, selection, limit) if self._outlets.delivery else []

    def _kept(self, name: str) -> str | None:
        path = self._folder / name
        is_ours = re.fullmatch(FILE_NAME, name) and path.is_file() and not path.is_symlink()
        return name if is_ours else None

    def _with_stills(self, row: Row) -> Row:
        key = evidence_key(row["alert_id"], row["started"])
        return row | {
            "crop": self._kept(f"{key}.crop.png"),
            "snapshot": self._kept(f"{key}.snapshot.jpg"),
        }

    def _clip(self, row: Row) -> Row | None:
        recorder = self._outlets.recorder
        growing_path = recorder.path_so_far(row["alert_id"]) if recorder else None
        try:
            key = evidence_key(row["alert_id"], row["started"])
            notes = json.loads((self._folder / f"{key}.json").read_bytes())
        except (OSError, ValueError):  # deleted for room, or emptied by a power cut
            return None
        return {
            "file": self._kept(notes["clip"]),
            "start": notes["clip_start"],
            "path": growing_path or notes["path"],
            "recording": growing_path is not None,
        }

    async def page(self, request: web.Request) -> web.Response:
        selection = Selection.model_validate(dict(request.query))

        def read() -> object:
            rows = self._select(selection, PAGE + 1)
            return {"alerts": list(map(self._with_stills, rows[:PAGE])), "more": len(rows) > PAGE}

        return web.json_response(await asyncio.to_thread(read))

    async def cameras(self, _: web.Request) -> web.Response:
        past = (
            await asyncio.to_thread(history.cameras, self._journal)
            if self._outlets.delivery
            else []
        )
        return web.json_response(sorted({*past, *self._outlets.health.cameras()}))

    async def alert(self, request: web.Request) -> web.Response:
        def read() -> object:
            for row in self._select(Selection(alert_id=request.query.get("alert_id", "")), 1):
                return self._with_stills(row) | {"clip": self._clip(row)}
            raise web.HTTPNotFound(text="the journal has no such alert\n")

        return web.json_response(await asyncio.to_thread(read))

    async def judge(self, request: web.Request) -> web.Response:
        given = _Judgement.model_validate_json(await request.read())
        if delivery := self._outlets.delivery:
            found = await asyncio.wrap_future(delivery.set_verdict(given.alert_id, given.verdict))
            if found:
                return web.json_response(given.model_dump())
        raise web.HTTPNotFound(text="the journal has no such alert\n")

    async def export(self, request: web.Request) -> web.StreamResponse:
        selection = Selection.model_validate(dict(request.query))

        def next_part() -> bytes:
            rows = self._select(selection, _EXPORT_PAGE)
            selection.after = rows[-1]["number"] if rows else None
            return _csv([_cell(column, row[column]) for column in _COLUMNS] for row in rows)

        part = await asyncio.to_thread(next_part)
        response = web.StreamResponse(
            headers={
                "Content-Type": "text/csv; charset=utf-8",
                "Content-Disposition": 'attachment; filename="alerts.csv"',
            }
        )
        await response.prepare(request)
        await response.write(codecs.BOM_UTF8 + _csv([_COLUMNS]))  # without it, Excel guesses
        while part:
            await response.write(part)
            part = await asyncio.to_thread(next_part)
        return response

    async def file(self, request: web.Request) -> web.FileResponse:
        if not (name := self._kept(request.match_info["name"])):
            raise web.HTTPNotFound
        return web.FileResponse(self._folder / name)


def routes(outlets: Outlets, state: Path) -> list[web.RouteDef]:
    review = _Review(outlets, state)
    return [
        web.get("/api/alerts", review.page),
        web.get("/api/alerts.csv", review.export, allow_head=False),
        web.get("/api/alert", review.alert),
        web.get("/api/cameras", review.cameras),
        web.put("/api/verdict", review.judge),
        web.get("/evidence/{name}", review.file),
    ]
