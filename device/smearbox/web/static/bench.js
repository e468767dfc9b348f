// Keeps the bench page in step with the box, and sends its presses.

import { DOUBLE_TAP_MS, ask, backOnline, jsonOf, pause, post, showProblem, whileVisible } from "./api.js";
import { showBlob } from "./live.js";

const MAP_INTERVAL_MS = 700;
const NEWS_MS = 3500;
const LEAVING_MS = 10000;
const element = (id) => document.getElementById(id);
const faults = element("faults");
let bench = null;
let leftAt = -Infinity;

// The first page shows whatever is on the stage. From here on this one stays with its own slide.
history.replaceState(null, "", faults.dataset.address);

// Loading the page again would lose what was typed, or cancel the way to the page that was asked for.
const mayLoadAgain = () =>
  performance.now() - leftAt > LEAVING_MS && !document.querySelector("form[data-touched], form .error, [data-post]:disabled");

function show(next) {
  if (!next) return;
  const former = bench;
  // An answer can overtake a later one. Revisions start at random, so only a near miss is an old one.
  if (former && next.revision < former.revision && former.revision - next.revision < 1000) return;
  bench = next;
  const { display } = bench;
  showFaults(display.faults);
  if (display.layout !== faults.dataset.layout) {
    if (mayLoadAgain()) location.replace(location.pathname);
  } else if (element("press")) {
    showCounts(display.signals !== (former?.display.signals ?? Number(faults.dataset.signals)));
  }
}

function showFaults(texts) {
  if (texts.join("") === [...faults.children].map((each) => each.textContent).join("")) return;
  const notice = (textContent) => Object.assign(document.createElement("p"), { className: "notice bad", textContent });
  faults.replaceChildren(...texts.map(notice));
  faults.hidden = texts.length === 0;
}

function showCounts(isNews) {
  const { display, slide } = bench;
  for (const place of document.querySelectorAll("[data-text]")) {
    const text = display.texts[place.dataset.text];
    if (place.textContent !== text) place.textContent = text;
    place.hidden = !text;
  }
  element("news").className = `news ${display.tone}`;
  element("progress").value = slide.advice.progress;
  element("undo").disabled = slide.fields === 0;
  element("sweep").classList.toggle("primary", slide.sweeping || !slide.enough);
  element("map").classList.toggle("large", slide.sweeping);
  if (isNews) {
    element("news").animate({ opacity: [0.2, 1, 1], offset: [0, 0.05, 0.9] }, NEWS_MS);
    if (navigator.userActivation?.hasBeenActive) navigator.vibrate?.(display.tone === "good" ? 30 : [80, 60, 80]);
  }
}

async function follow() {
  for (;;) {
    await whileVisible();
    const known = bench?.revision;
    const response = await ask(faults.dataset.state + (known ? `?after=${known}` : ""));
    if (response?.ok) {
      backOnline();
      show(await jsonOf(response));
    } else {
      showProblem();
    }
    // A busy box answers at once, with nothing new. In a sweep there is news with every frame.
    await pause(bench?.revision === known ? 400 : bench.slide?.sweeping ? 100 : 0);
  }
}

async function drawMap(map) {
  let drawn;
  for (;;) {
    await whileVisible();
    const { fields, last_field: last, sweeping } = bench?.slide ?? {};
    if (!fields) map.hidden = true;
    else if (sweeping || last !== drawn) {
      const response = await ask(map.dataset.source);
      if (response?.ok) await showBlob(map, response.body);
      drawn = last;
    }
    await pause(MAP_INTERVAL_MS);
  }
}

function connectControls() {
  const send = async (id, body) => show(await post(element(id).dataset.url, body));
  // A double tap would take back two fields, or stop the sweep that it began.
  const sendOnce = (id, body) => {
    let busy = false;
    element(id).addEventListener("click", async () => {
      if (busy) return;
      busy = true;
      await Promise.all([send(id, body()), pause(DOUBLE_TAP_MS)]);
      busy = false;
    });
  };
  element("press").addEventListener("click", () => send("press"));
  sendOnce("undo", () => ({ field: bench?.slide?.last_field }));
  sendOnce("sweep", () => ({ on: !bench?.slide?.sweeping }));
  // A keyboard, or a pedal that acts as one. Enter and Space still work whatever was reached with Tab.
  const keys = { " ": "press", Enter: "press", u: "undo", Backspace: "undo" };
  document.addEventListener("keydown", (event) => {
    const reached = event.target.matches("a, button, summary, select, input") && event.target.dataset.tapped === undefined;
    if (!keys[event.key] || reached || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) element(keys[event.key]).click();
  });
  document.querySelector(".controls").addEventListener("pointerdown", (event) => (event.target.dataset.tapped = ""));
  drawMap(element("map"));
}

document.addEventListener("submit", (event) => (event.target.dataset.touched = ""));
document.addEventListener("click", ({ target }) => target.closest("a[href]") && (leftAt = performance.now()));
// The Back button may bring this page back as it was left.
addEventListener("pageshow", ({ persisted }) => persisted && location.replace(location.pathname));
if (element("press")) connectControls();
follow();
