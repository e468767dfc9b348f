// The motors' controls: Scan, Stop, the arrows, and going to a suspect.

import { DOUBLE_TAP_MS, ask, jsonOf, pause, post, whileVisible } from "./api.js";

// Other buttons come back where Stop was, whoever stopped the motors, and a finger may be on its way there.
const AFTER_STOP_MS = 2000;
const WATCH_MS = 1000;
// An OpenFlexure takes a minute to cross a scan.
const GOING_MS = 180000;
const bar = document.getElementById("stop-bar");
const stop = document.getElementById("stop") ?? bar;
let startedAt = -Infinity;
let stoppedAt = -Infinity;
let errands = 0;
let moving = false;

async function stopMotors() {
  if (await post(stop.dataset.stop)) bar.hidden = true;
}

async function go(button) {
  button.closest("dialog")?.close();
  errands += 1;
  bar.hidden = false;
  // Where the motors do not know the way, the box leads the hand.
  const show = () => location.assign(button.dataset.then);
  const onRefusal = (code) => ["not-scanned", "unknown-place", "no-film"].includes(code) && show();
  const arrived = await post(button.dataset.go, {}, onRefusal, { timeoutMs: GOING_MS });
  errands -= 1;
  if (arrived) show();
}

// Taps are dropped while the stage moves, so that it never runs on after the last one.
async function move(button) {
  if (moving) return;
  moving = true;
  await post(button.parentElement.dataset.url, JSON.parse(button.dataset.move));
  moving = false;
}

async function watch() {
  for (;;) {
    await pause(WATCH_MS);
    await whileVisible();
    const response = await ask(bar.dataset.state);
    if (response?.ok) bar.hidden = !errands && [null, "move"].includes((await jsonOf(response)).motors.task);
  }
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const now = performance.now();
  if (button?.matches("[data-stop]") && now - startedAt > DOUBLE_TAP_MS) stopMotors();
  else if (button?.matches("[data-go]")) go(button);
  else if (button?.matches("[data-move]")) move(button);
  else if (button?.matches("#set-up-motors")) post(button.dataset.url);
  else if (button?.matches("#scan")) {
    startedAt = now;
    post(button.dataset.url, { on: true });
  }
});

// An enlarged suspect takes every tap for itself, even one on the Stop that shows behind it.
document.addEventListener("pointerdown", ({ target, clientX: x, clientY: y }) => {
  if (!document.querySelector("dialog[open]") || target.matches("dialog *")) return;
  const { left, right, top, bottom } = stop.getBoundingClientRect();
  if (left < x && x < right && top < y && y < bottom) stopMotors();
});

new MutationObserver((changes) => {
  if (stop.hidden && changes.some(({ oldValue }) => oldValue === null)) stoppedAt = performance.now();
}).observe(stop, { attributeFilter: ["hidden"], attributeOldValue: true });

stop.closest(".controls")?.addEventListener(
  "click",
  (event) => stop.hidden && performance.now() - stoppedAt < AFTER_STOP_MS && event.stopPropagation(),
  { capture: true },
);

// A keyboard, or a pedal that acts as one, stops the motors before it does anything else.
document.addEventListener(
  "keydown",
  (event) => {
    const stops = event.key === "Escape" || (stop !== bar && [" ", "Enter"].includes(event.key) && !event.target.matches("a"));
    if (stop.hidden || !stops) return;
    event.preventDefault();
    event.stopPropagation();
    stopMotors();
  },
  { capture: true },
);

if (stop === bar) watch();
