"""Polygons for the zone editor, and what it draws as lines for the site file."""

import yaml
from aiohttp import web

from pipeline.names import Name
from pipeline.site import Shapes, Site


class _Drawing(Shapes):
    camera: Name


def _as_yaml(drawing: _Drawing) -> str:
    kinds = drawing.model_dump(mode="json", exclude={"camera"})
    shapes = {kind: polygons for kind, polygons in kinds.items() if polygons}
    site = {"cameras": {drawing.camera: shapes}}
    return yaml.dump(site, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=38)


class _Dumper(yaml.SafeDumper):
    """Writes a polygon's corners in a row, and everything else as a block."""


_Dumper.add_representer(
    list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def routes(site: Site) -> list[web.RouteDef]:
    async def shapes(_: web.Request) -> web.Response:
        kinds = set(Shapes.model_fields)
        cameras = {name: each.model_dump(include=kinds) for name, each in site.cameras.items()}
        return web.json_response(cameras)

    async def lines(request: web.Request) -> web.Response:
        drawing = _Drawing.model_validate_json(await request.read())
        return web.json_response({"yaml": _as_yaml(drawing)})

    return [web.get("/api/zones", shapes), web.post("/api/zones/yaml", lines)]
