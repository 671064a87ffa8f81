// Small helpers for the page. Text is only ever set as text, never as HTML.

const TIMEOUT_MS = 3000;

export const find = (selector, within = document) => within.querySelector(selector);
export const fromTemplate = (id) => find(`#${id}`).content.firstElementChild.cloneNode(true);
export const element = (tag, text = "") => Object.assign(document.createElement(tag), { textContent: text });
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const timeOfDay = (seconds) => new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });
export const day = (seconds) => new Date(seconds * 1000).toLocaleDateString([], { dateStyle: "full" });
export const link = (view, values) => `#${view}?${new URLSearchParams(values)}`;

// Screen readers announce every change to an alert, so unchanged text is left alone.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Hides what is under it entirely, so that an old picture cannot pass for a live one.
export function setVeil(veil, heading, detail = "") {
  veil.hidden = !heading;
  if (heading && veil.textContent !== heading + detail) {
    veil.replaceChildren(element("strong", heading), element("span", detail));
  }
}

export async function ask(path, method = "GET", body = undefined) {
  const response = await fetch(new URL(path, location.origin + location.pathname), {
    method,
    body: JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("irwatch does not answer");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
