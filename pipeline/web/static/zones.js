// Drawing zones and masks on a camera's picture. Corners are fractions of its size.

import { ask, find, fromTemplate, setText, setVeil } from "./page.js";
import { Stage, colour, trace, whyNotLive } from "./stage.js";

const KINDS = {
  zones: { stem: "zone", hint: "Where there are alert zones, only targets inside them alert." },
  ignore: { stem: "scenery", hint: "Nothing is detected on an ignore mask, until the camera is moved." },
  overlays: { stem: "text", hint: "A text mask covers a burned-in clock or reticle." },
};
const GRAB_PIXELS = 12;
const view = find("#zones"), select = find("select", view), stage = new Stage(find("canvas", view));
const byCamera = new Map();
let bitmap = null, draft = null, dragged = null, latestRequest = 0;

const shapes = () => byCamera.get(select.value) ?? [];
const onStage = ([x, y]) => [x * stage.width, y * stage.height];

function draw() {
  if (!bitmap) return stage.fit(1, 1);
  const { pen } = stage;
  stage.picture(bitmap);
  for (const shape of draft ? [...shapes(), draft] : shapes()) {
    const corners = shape.corners.map(onStage);
    pen.fillStyle = colour(shape.kind);
    trace(pen, corners, pen.fillStyle, 2, shape !== draft);
    pen.globalAlpha = 0.18;
    pen.fill();
    pen.globalAlpha = 1;
    for (const [x, y] of corners) pen.fillRect(x - 4, y - 4, 8, 8);
  }
}

async function showYaml() {
  const request = ++latestRequest, drawing = { camera: select.value };
  let text, valid = true;
  try {
    for (const kind in KINDS) {
      const some = shapes().filter((shape) => shape.kind === kind);
      drawing[kind] = Object.fromEntries(some.map((shape) => [shape.name, shape.corners]));
      if (Object.keys(drawing[kind]).length < some.length) throw new Error("Two have the same name; rename one.");
    }
    text = (await ask("api/zones/yaml", "POST", drawing)).yaml;
  } catch (error) {
    [text, valid] = [error.message, false];
  }
  if (request !== latestRequest) return;
  Object.assign(find("#yaml"), { textContent: text, className: valid ? "" : "error" });
  find("#copy").disabled = !valid;
}

function listed(shape) {
  const node = fromTemplate("shape"), name = find("input", node);
  find("i", node).style.background = colour(shape.kind);
  name.value = shape.name;
  name.oninput = () => {
    shape.name = name.value.trim();
    showYaml();
  };
  find("button", node).onclick = () => {
    shapes().splice(shapes().indexOf(shape), 1);
    changed();
  };
  return node;
}

function changed() {
  find("#shapes").replaceChildren(...shapes().map(listed));
  find("#drawing").hidden = !draft;
  find("#finish").disabled = !(draft?.corners.length >= 3);
  setText(find("#hint"), draft ? `Click its corners on the picture. ${KINDS[draft.kind].hint}` : "Drag a corner to move it.");
  draw();
  if (select.value) showYaml();
}

function finish() {
  let number = 1;
  while (shapes().some((shape) => shape.name === `${KINDS[draft.kind].stem}${number}`)) number++;
  shapes().push({ ...draft, name: `${KINDS[draft.kind].stem}${number}` });
  draft = null;
  changed();
}

function pointed({ offsetX, offsetY }) {
  const place = [(offsetX - stage.left) / stage.width, (offsetY - stage.top) / stage.height];
  return place.map((value) => Math.round(Math.min(1, Math.max(0, value)) * 1000) / 1000);
}

stage.canvas.onpointerdown = (event) => {
  if (!bitmap) return;
  const point = pointed(event);
  const isNear = (corner) => Math.hypot(...onStage([corner[0] - point[0], corner[1] - point[1]])) < GRAB_PIXELS;
  if (!draft) {
    dragged = shapes().flatMap((shape) => shape.corners).find(isNear);
    return stage.canvas.setPointerCapture(event.pointerId);
  }
  if (draft.corners.length >= 3 && isNear(draft.corners[0])) return finish();
  draft.corners.push(point);
  changed();
};
stage.canvas.onpointermove = (event) => {
  if (!dragged) return;
  dragged.splice(0, 2, ...pointed(event));
  draw();
};
stage.canvas.onlostpointercapture = () => {
  if (dragged) showYaml();
  dragged = null;
};
for (const button of view.querySelectorAll("[data-kind]")) {
  button.onclick = () => {
    draft = { kind: button.dataset.kind, corners: [] };
    changed();
  };
}
find("#finish").onclick = finish;
find("#undo").onclick = () => {
  if (!draft.corners.pop()) draft = null;
  changed();
};
// The clipboard API is missing on plain HTTP beyond loopback.
find("#copy").onclick = () => {
  getSelection().selectAllChildren(find("#yaml"));
  document.execCommand("copy");
};
select.onchange = () => {
  bitmap = draft = null;
  changed();
};

export const pictures = () => ({ pictures: 1, camera: select.value });

export async function open() {
  const site = await ask("api/zones").catch(() => ({}));
  for (const [camera, kinds] of Object.entries(site)) {
    if (byCamera.has(camera)) continue;
    const ofKind = (kind) => Object.entries(kinds[kind]).map(([name, corners]) => ({ kind, name, corners }));
    byCamera.set(camera, Object.keys(KINDS).flatMap(ofKind));
    select.add(new Option(camera, camera));
  }
  changed();
}

export function update(now) {
  setVeil(find(".veil", view), ...(select.value ? whyNotLive(now, select.value) : []));
  bitmap = now.pictures[select.value]?.bitmap ?? null;
  draw();
}
