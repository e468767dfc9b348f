// Has the box lead the hand to one suspect, and shows its words. The arrow and the ring are in the live picture.

import { ask, backOnline, jsonOf, pause, post, showProblem, whileVisible } from "./api.js";

const INTERVAL_MS = 200;
const [words, again] = ["way", "again"].map((id) => document.getElementById(id));
const suspect = Number(document.querySelector("[data-suspect]").dataset.suspect);
let hasArrived = false;

function show({ way, display }) {
  const leading = way?.suspect === suspect;
  const text = leading ? [display.texts.way, ...display.faults].join(" ") : words.dataset.stopped;
  if (words.textContent !== text) words.textContent = text;
  words.classList.toggle("warn", !leading || way.lost !== null);
  words.classList.toggle("good", leading && way.arrived);
  // The arrow may now be for another phone's suspect.
  document.querySelector(".eyepiece").hidden = !leading;
  again.hidden = leading;
  if (leading && way.arrived && !hasArrived && navigator.userActivation?.hasBeenActive) navigator.vibrate?.([30, 60, 30]);
  hasArrived = leading && way.arrived;
}

const start = () => post(words.dataset.find);

again.addEventListener("click", start);
addEventListener("pagehide", () => post(words.dataset.find, { on: false }, () => {}, { keepalive: true }));
addEventListener("pageshow", ({ persisted }) => persisted && start());

await start();
for (;;) {
  await whileVisible();
  const response = await ask(words.dataset.state);
  if (response?.ok) {
    backOnline();
    show(await jsonOf(response));
  } else {
    showProblem();
  }
  await pause(INTERVAL_MS);
}
