// The grid of cameras.

import { element, find, fromTemplate, link, percent, setText, setVeil, timeOfDay } from "./page.js";
import { Stage, centre, colour, drawInset, whyNotLive } from "./stage.js";

const TRAIL_SECONDS = 3;
const grid = find("#live");
const tiles = new Map();
let only = null;

class Tile {
  constructor(camera) {
    this.camera = camera;
    this.node = fromTemplate("tile");
    this.stage = new Stage(find("canvas", this.node));
    this.trails = new Map();
    const name = find("footer a", this.node);
    name.textContent = only ? `← ${camera}` : camera;
    name.href = only ? "#live" : link("live", { camera });
    this.stage.canvas.onclick = () => name.click();
  }

  update(now) {
    const reason = whyNotLive(now, this.camera), picture = reason.length ? null : now.pictures[this.camera];
    const alerts = now.lost ? [] : now.alerts.filter((each) => each.open && each.camera === this.camera);
    const alerted = new Set(alerts.map((each) => each.track_id));
    setVeil(find(".veil", this.node), ...reason);
    setText(find(".warning", this.node), now.cameras[this.camera].warnings.join("; "));
    setText(find("time", this.node), picture ? timeOfDay(picture.time) : "");
    this.node.classList.toggle("alerted", alerts.length > 0);
    this.showInsets(picture, picture?.tracks.filter((track) => alerted.has(track.id)) ?? []);
    if (picture) this.draw(picture, alerted);
    else this.stage.fit(1, 1);
  }

  draw({ bitmap, tracks, time }, alerted) {
    const { stage } = this, earlier = this.trails, described = [];
    stage.picture(bitmap);
    this.trails = new Map();
    for (const track of tracks) {
      const ink = colour(alerted.has(track.id) ? "alert" : track.label === "drone" ? "drone" : "other");
      const recent = (earlier.get(track.id) ?? []).filter((point) => Math.abs(time - point[2]) < TRAIL_SECONDS);
      const trail = [...recent, [...centre(track.box), time]];
      this.trails.set(track.id, trail);
      described.push(`${track.label} ${percent(track.confidence)}`);
      stage.pen.globalAlpha = 0.5;
      stage.line(trail, ink, 1.5);
      stage.pen.globalAlpha = track.coasting ? 0.5 : 1;
      stage.line(track.mask?.outline ?? [], colour("outline"), 1, true);
      stage.box(track.box, ink, described.at(-1));
    }
    stage.canvas.ariaLabel = described.join(", ") || "nothing tracked";
  }

  showInsets(picture, tracks) {
    const insets = find(".insets", this.node);
    while (insets.children.length > tracks.length) insets.lastChild.remove();
    while (insets.children.length < tracks.length) insets.append(element("canvas"));
    if (!tracks.length) return;
    // However many there are, they keep to a small part of the tile, and away from the first.
    insets.style.setProperty("--side", `${24 / Math.sqrt(Math.max(1, tracks.length / 1.5))}cqw`);
    const across = centre(tracks[0].box)[0] / picture.bitmap.width;
    if (Math.abs(across - 0.5) > 0.1) insets.classList.toggle("left", across > 0.5);
    tracks.forEach((track, index) => drawInset(insets.children[index], picture.bitmap, track));
  }
}

// The number of columns that gives the largest pictures.
function columns(count) {
  const width = (n) => Math.min(grid.clientWidth / n, (grid.clientHeight / Math.ceil(count / n) - 50) * 1.25);
  const choices = Array.from({ length: Math.min(count, Math.ceil(grid.clientWidth / 300)) }, (_, n) => n + 1);
  return choices.reduce((best, n) => (width(n) > width(best) ? n : best), 1);
}

export const pictures = () => (only ? { pictures: 1, camera: only } : { pictures: 1 });

export function open(values) {
  only = values.get("camera");
  tiles.clear();
  grid.replaceChildren();
}

export function update(now) {
  if (only && !now.lost && !Object.hasOwn(now.cameras, only)) location.hash = "live";
  const names = Object.keys(now.cameras).filter((name) => !only || name === only);
  if (names.length !== tiles.size || !names.every((name) => tiles.has(name))) {
    tiles.clear();
    for (const name of names) tiles.set(name, new Tile(name));
    grid.replaceChildren(...[...tiles.values()].map((tile) => tile.node));
  }
  grid.style.setProperty("--columns", columns(names.length));
  for (const tile of tiles.values()) tile.update(now);
}
