// Draws a camera's picture, and what was found in it, at the screen's own resolution.

const STALE_SECONDS = 2;
const INSET_SIDE = 256;
const style = getComputedStyle(document.documentElement);

export const colour = (name) => style.getPropertyValue(`--${name}`);

// Why a camera has no live picture to show, as a heading and a detail; empty if it has one.
export function whyNotLive(now, camera) {
  const health = now.cameras[camera], picture = now.pictures[camera];
  if (now.lost) return ["No connection", "This page cannot reach irwatch"];
  if (!health?.up) return [health?.problem.includes("frozen") ? "Picture frozen" : "Camera down", health?.problem];
  if (picture?.age > STALE_SECONDS) return ["No new picture", `for ${Math.round(picture.age)} s`];
  return [];
}

export class Stage {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  // Clears the canvas, and centres a picture of this size in it. Drawing is in CSS pixels.
  fit(width, height) {
    const { clientWidth, clientHeight } = this.canvas;
    this.canvas.width = clientWidth * devicePixelRatio;
    this.canvas.height = clientHeight * devicePixelRatio;
    this.scale = Math.min(clientWidth / width, clientHeight / height);
    [this.width, this.height] = [width * this.scale, height * this.scale];
    [this.left, this.top] = [(clientWidth - this.width) / 2, (clientHeight - this.height) / 2];
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.translate(this.left, this.top);
  }

  picture(bitmap) {
    this.fit(bitmap.width, bitmap.height);
    this.pen.drawImage(bitmap, 0, 0, this.width, this.height);
  }

  line(points, ink, width, closed = false) {
    trace(this.pen, points.map(([x, y]) => [x * this.scale, y * this.scale]), ink, width, closed);
  }

  // The box stands clear of the target, which may be smaller than the line is wide.
  box(box, ink, text) {
    const { pen } = this, gap = 5;
    const [x, y, width, height] = box.map((value) => value * this.scale);
    Object.assign(pen, { strokeStyle: ink, lineWidth: 2, font: "600 12px system-ui, sans-serif" });
    pen.strokeRect(x - gap, y - gap, width + 2 * gap, height + 2 * gap);
    if (!text) return;
    const length = pen.measureText(text).width + 10;
    const left = Math.max(0, Math.min(x - gap - 1, this.width - length));
    const top = y > 26 ? y - gap - 19 : y + height + gap + 1;
    pen.fillStyle = ink;
    pen.fillRect(left, top, length, 18);
    pen.fillStyle = "#000";
    pen.fillText(text, left + 5, top + 13);
  }
}

export function trace(pen, points, ink, width, closed) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  if (closed) pen.closePath();
  Object.assign(pen, { strokeStyle: ink, lineWidth: width, lineJoin: "round" });
  pen.stroke();
}

export const centre = ([x, y, width, height]) => [x + width / 2, y + height / 2];

export function drawInset(canvas, bitmap, track) {
  canvas.width = canvas.height = INSET_SIDE;
  const pen = canvas.getContext("2d"), side = Math.max(32, 2 * Math.max(...track.box.slice(2)));
  const zoom = INSET_SIDE / side, [left, top] = centre(track.box).map((value) => value - side / 2);
  pen.fillRect(0, 0, INSET_SIDE, INSET_SIDE);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(bitmap, -left * zoom, -top * zoom, bitmap.width * zoom, bitmap.height * zoom);
  const outline = (track.mask?.outline ?? []).map(([x, y]) => [(x - left) * zoom, (y - top) * zoom]);
  trace(pen, outline, colour("outline"), 1.5, true);
}
