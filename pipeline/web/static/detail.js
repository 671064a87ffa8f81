// One alert: its clip, its stills and its verdict.

import { ask, capitalised, day, find, percent, setVeil, timeOfDay } from "./page.js";
import { Stage, colour } from "./stage.js";

const LEAD_SECONDS = 2; // playback starts this long before the alert
const NEAR_SECONDS = 0.25; // a sighting marks the target for this long
const dialog = find("#detail"), video = find("video", dialog), error = find("#detail-error");
const stage = new Stage(find("canvas", dialog)), verdicts = [...find("#verdicts").querySelectorAll("button")];
let wanted = null, alert = null, onJudged, refresh;

export function outcome({ label, confidence, started, ended }) {
  const seconds = Math.max(1, Math.round(ended - started));
  const length = ended === null ? "now" : seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  return `${label} ${percent(confidence)} · ${length}`;
}

function setFile(node, attribute, name) {
  node.hidden = !name;
  if (!name) node.removeAttribute(attribute);
  else if (node.getAttribute(attribute) !== `evidence/${name}`) node.setAttribute(attribute, `evidence/${name}`);
}

function showVerdict() {
  for (const button of verdicts) button.ariaPressed = button.value === alert?.verdict;
}

function show(earlier) {
  const { clip, camera, started } = alert, download = find("#download");
  const facts = [`${day(started)}, ${timeOfDay(started)}`, outcome(alert), alert.reason?.replace("_", " ")];
  find("#detail-title").textContent = `${capitalised(alert.label)} on ${camera}`;
  find("#detail-facts").textContent = [...facts, clip?.recording && "still recording"].filter(Boolean).join(" · ");
  setFile(find("#crop"), "src", alert.crop);
  setFile(find("#snapshot"), "href", alert.snapshot);
  setFile(find("#snapshot img"), "src", alert.snapshot);
  setFile(download, "href", clip?.file);
  download.download = `${alert.alert_id}.mp4`;
  const why = clip?.recording ? "It is being written" : "It was not recorded, or was deleted to make room";
  setVeil(find(".veil", dialog), clip?.file ? "" : "No clip", why);
  if (clip?.file && (!earlier?.clip?.file || earlier.clip.recording !== clip.recording)) {
    video.src = `evidence/${clip.file}?${Date.now()}`;
    video.currentTime = Math.max(0, started - clip.start - LEAD_SECONDS);
  }
  showVerdict();
}

async function load() {
  const id = wanted;
  try {
    const latest = await ask(`api/alert?${new URLSearchParams({ alert_id: id })}`), earlier = alert;
    if (id !== wanted) return;
    alert = latest;
    show(earlier);
    clearTimeout(refresh);
    if (alert.ended === null || alert.clip?.recording) refresh = setTimeout(load, 1000);
  } catch (failure) {
    error.textContent = capitalised(failure.message);
  }
}

function markTarget() {
  stage.fit(video.videoWidth || 1, video.videoHeight || 1);
  const now = video.currentTime, seen = alert?.clip?.path.findLast(([time]) => time <= now + 0.01);
  if (seen && now - seen[0] < NEAR_SECONDS) stage.box(seen.slice(1), colour("alert"));
  video.requestVideoFrameCallback(markTarget);
}

export function open(alertId, judged) {
  [wanted, alert, onJudged] = [alertId, null, judged];
  clearTimeout(refresh);
  video.removeAttribute("src");
  video.load();
  if (!alertId) return dialog.close();
  for (const node of dialog.querySelectorAll("h2, p")) node.textContent = "";
  for (const node of dialog.querySelectorAll("img, a")) node.hidden = true;
  stage.fit(1, 1);
  showVerdict();
  dialog.showModal();
  load();
}

for (const button of verdicts) {
  button.onclick = async () => {
    if (!alert) return;
    const judged = { alert_id: alert.alert_id, verdict: alert.verdict === button.value ? null : button.value };
    try {
      await ask("api/verdict", "PUT", judged);
      if (alert?.alert_id === judged.alert_id) alert.verdict = judged.verdict;
      error.textContent = "";
      showVerdict();
      onJudged?.(judged);
    } catch (failure) {
      error.textContent = `The verdict was not saved: ${failure.message}`;
    }
  };
}
find("#close").onclick = () => dialog.close();
dialog.onclose = () => {
  if (wanted && !dialog.open) location.hash = "review";
};
find(".veil", dialog).classList.add("calm");
video.requestVideoFrameCallback(markTarget);
