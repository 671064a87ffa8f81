// The alert history.

import * as detail from "./detail.js";
import { ask, capitalised, day, element, find, fromTemplate, link, timeOfDay } from "./page.js";

const filters = find("#filters"), list = find("#history"), note = find("#history-note"), more = find("#more");
let alerts = [], paged = false, latestRequest = 0, activity = "", refreshAt = Infinity;

function selection() {
  const values = [...new FormData(filters)].filter(([, value]) => value);
  const isTime = (name) => name === "since" || name === "until";
  return new URLSearchParams(values.map(([name, value]) => [name, isTime(name) ? new Date(value) / 1000 : value]));
}

function card(alert) {
  const node = fromTemplate("card"), pill = find(".pill", node);
  node.href = link("review", { alert_id: alert.alert_id });
  if (alert.crop) find("img", node).src = `evidence/${alert.crop}`;
  else find("img", node).remove();
  pill.textContent = capitalised(alert.verdict ?? "not reviewed");
  if (alert.verdict) pill.classList.add(alert.verdict === "drone" ? "bad" : "good");
  find("strong", node).textContent = alert.camera;
  find("time", node).textContent = timeOfDay(alert.started);
  find(".quiet", node).textContent = detail.outcome(alert);
  return node;
}

function show() {
  const days = Map.groupBy(alerts, (alert) => day(alert.started));
  list.replaceChildren(...[...days].flatMap(([date, some]) => [element("h2", date), ...some.map(card)]));
}

async function load(older = false) {
  const query = selection(), request = ++latestRequest;
  find("#export").href = `api/alerts.csv?${query}`;
  if (older) query.set("after", alerts.at(-1).number);
  try {
    const page = await ask(`api/alerts?${query}`);
    if (request !== latestRequest) return;
    [alerts, paged, more.hidden] = [older ? [...alerts, ...page.alerts] : page.alerts, older, !page.more];
    note.textContent = alerts.length ? "" : query.size ? "No alerts match." : "No alerts yet.";
    show();
  } catch (error) {
    note.textContent = `The history could not be loaded: ${error.message}`;
    refreshAt = performance.now() + 2000;
  }
  note.hidden = !note.textContent;
}

async function listCameras() {
  const select = filters.elements.camera, listed = new Set([...select.options].map((option) => option.value));
  const names = await ask("api/cameras").catch(() => []);
  select.append(...names.filter((name) => !listed.has(name)).map((name) => new Option(name, name)));
}

function judged({ alert_id, verdict }) {
  for (const alert of alerts) if (alert.alert_id === alert_id) alert.verdict = verdict;
  show();
}

export const pictures = () => ({});

export function open(values, arrived) {
  if (arrived) load().then(listCameras);
  detail.open(values.get("alert_id"), judged);
}

export const close = () => detail.open(null);

// New alerts appear by themselves, a moment later so that their pictures have been written.
export function update(now) {
  const latest = JSON.stringify(now.alerts.map((alert) => [alert.alert_id, alert.open]));
  if (latest !== activity) [activity, refreshAt] = [latest, Math.min(refreshAt, performance.now() + 400)];
  if (performance.now() < refreshAt || paged) return;
  refreshAt = Infinity;
  load();
}

filters.onchange = () => load();
more.onclick = () => load(true);
