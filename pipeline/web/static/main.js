// Chooses the view, and feeds it what irwatch sees.

import * as banner from "./banner.js";
import * as live from "./live.js";
import { ask, find } from "./page.js";
import * as review from "./review.js";
import * as zones from "./zones.js";

const RETRY_MS = 1000;
const views = new Map(Object.entries({ live, review, zones }));
let view = null;
let now = { cameras: {}, alerts: [], pictures: {} };

function route() {
  const [wanted, query] = location.hash.slice(1).split("?"), name = views.has(wanted) ? wanted : "live";
  const arrived = view !== views.get(name);
  if (arrived) view?.close?.();
  view = views.get(name);
  for (const each of views.keys()) {
    find(`#${each}`).hidden = each !== name;
    find(`nav [href="#${each}"]`).ariaCurrent = each === name ? "page" : null;
  }
  view.open(new URLSearchParams(query), arrived);
}

async function decode(picture) {
  const bytes = Uint8Array.from(atob(picture.jpeg), (character) => character.charCodeAt(0));
  picture.bitmap = await createImageBitmap(new Blob([bytes]));
}

async function listen() {
  for (;;) {
    const earlier = Object.values(now.pictures);
    try {
      now = await ask(`api/live?${new URLSearchParams(document.hidden ? {} : view.pictures())}`);
      await Promise.all(Object.values(now.pictures).map(decode));
    } catch {
      now = { ...now, pictures: {}, lost: true };
    }
    for (const part of [banner, view]) {
      try {
        part.update(now);
      } catch (error) {
        reportError(error); // a fault in one view must not stop the alerts
      }
    }
    for (const picture of earlier) picture.bitmap?.close();
    if (now.lost) await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}

addEventListener("hashchange", route);
route();
listen();
