// What every view shows: the site's health, the alert banner, and the sound.

import { capitalised, element, find, link, setText, timeOfDay } from "./page.js";

const banner = find("#banner"), soundButton = find("#sound"), summary = find("#summary");
let known = null; // the alerts in the last update
let unseen = []; // not yet acknowledged, oldest first
let wasLost = false, audio = null;

function beep(...pitches) {
  if (audio?.state !== "running") return;
  pitches.forEach((frequency, index) => {
    const tone = new OscillatorNode(audio, { frequency, type: "triangle" }), start = audio.currentTime + index * 0.22;
    tone.connect(new GainNode(audio, { gain: 0.4 })).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.18);
  });
}

// A browser may hold sound back until the page is clicked, and the button must not hide that.
function showSound() {
  soundButton.ariaPressed = audio?.state === "running";
  soundButton.textContent = audio?.state === "running" ? "Sound on" : audio ? "Click for sound" : "Sound off";
}

function setSound(on) {
  audio?.close();
  audio = on ? Object.assign(new AudioContext(), { onstatechange: showSound }) : null;
  localStorage.sound = on ? "on" : "";
  showSound();
}

function showHealth(now) {
  const names = Object.keys(now.cameras), down = names.filter((name) => !now.cameras[name].up);
  const faults = now.lost
    ? ["No connection to irwatch. Nothing here is live, and alerts are not being shown."]
    : [
        down.length && `Not watching: ${down.join(", ")}`,
        now.problem && `The journal is not being written: ${now.problem}`,
        ...Object.entries(now.outputs).map(([name, { problem }]) => problem && `Alerts are not reaching ${name}: ${problem}`),
        now.evidence_problem && `Evidence is not being kept: ${now.evidence_problem}`,
      ].filter(Boolean);
  if (find("#faults").textContent !== faults.join("")) {
    find("#faults").replaceChildren(...faults.map((text) => element("p", text)));
  }
  summary.className = `pill ${now.lost || down.length ? "bad" : "good"}`;
  setText(summary, now.lost ? "Offline" : `${names.length - down.length} of ${names.length} live`);
  if (now.lost && !wasLost) beep(330, 220);
  wasLost = now.lost;
}

function showAlerts(now) {
  const fresh = now.alerts.filter((alert) => (known ? !known.has(alert.alert_id) : alert.open));
  if (fresh.length) beep(880, 1175, 880, 1175);
  if (!now.lost) known = new Set(now.alerts.map((alert) => alert.alert_id));
  unseen = [...unseen, ...fresh].slice(-999);
  const open = new Set(now.alerts.filter((alert) => alert.open).map((alert) => alert.alert_id));
  const shown = unseen.findLast((alert) => open.has(alert.alert_id)) ?? unseen.at(-1);
  banner.hidden = !shown;
  document.title = now.lost ? "Offline · irwatch" : shown ? `(${unseen.length}) Alert · irwatch` : "irwatch";
  if (!shown) return;
  const over = !open.has(shown.alert_id);
  const facts = [timeOfDay(shown.started), over && "ended", unseen.length > 1 && `${unseen.length - 1} more`];
  banner.classList.toggle("over", over);
  setText(find("strong", banner), `${capitalised(shown.label)} on ${shown.camera}`);
  setText(find("span", banner), facts.filter(Boolean).join(" · "));
  find("a", banner).href = link("review", { alert_id: shown.alert_id });
}

export function update(now) {
  showHealth(now);
  showAlerts(now);
}

find("button", banner).onclick = () => {
  unseen = [];
  banner.hidden = true;
};
soundButton.onclick = () => setSound(audio?.state !== "running");
setSound(Boolean(localStorage.sound));
