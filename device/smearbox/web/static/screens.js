// The review, one screen at a time. No tap decides a picture that the reader has not had on the screen.

import { post, showProblem } from "./api.js";
import { cards, decide, hasPicture, inTurn, settle } from "./review.js";

// Longer than a double tap, or than an impatient second tap that meets the next screen.
const GLANCE_MS = 1000;
const TICK_MS = 100;
const LEAST_SHARE_IN_VIEW = 0.7;

const ids = ["review", "finishing", "back", "undo", "further", "next", "go-on", "skip"];
const [review, dock, back, undo, further, next, goOn, skip] = ids.map((id) => document.getElementById(id));
const shortcuts = [...dock.querySelectorAll("[data-rest]")];
const screens = [...document.querySelectorAll(".screen")];
const inViewMs = new Map();
let screen, lastBulk;
let busy = false;

const undecided = (place) => cards.filter((card) => place?.contains(card) && !card.dataset.verdict);
const isLoaded = (card) => [...card.querySelectorAll(".tile img")].every((picture) => picture.complete);
// One whose picture is gone, or did not come, is never decided with the rest.
const rest = (place) => undecided(place).filter((card) => hasPicture(card) || !isLoaded(card));
const isSeen = (card) => inViewMs.get(card) >= GLANCE_MS;

function isInView(card) {
  const { top, bottom, left, width, height } = card.getBoundingClientRect();
  const [head, foot] = [visualViewport.offsetTop, Math.min(dock.getBoundingClientRect().top, visualViewport.offsetTop + visualViewport.height)];
  const middle = left + width / 2 - visualViewport.offsetLeft;
  return height > 0 && middle > 0 && middle < visualViewport.width && Math.min(bottom, foot) - Math.max(top, head) >= LEAST_SHARE_IN_VIEW * height;
}

function othersInTurn() {
  const at = screens.indexOf(screen);
  return [...screens.slice(at + 1), ...screens.slice(0, at)];
}

const following = () => othersInTurn().find((each) => rest(each).length > 0);

function turnTo(wanted) {
  screen = wanted;
  for (const each of screens) each.hidden = each !== screen;
  for (const each of [screen, following()]) each?.querySelectorAll(".tile img").forEach((picture) => (picture.loading = "eager"));
  review.scrollIntoView();
  settle();
  showDock();
}

function watch() {
  if (!document.hidden && !document.querySelector("dialog[open], .menu[open]")) {
    for (const card of rest(screen).filter((each) => isLoaded(each) && isInView(each))) inViewMs.set(card, (inViewMs.get(card) ?? 0) + TICK_MS);
  }
  showDock();
}

function showDock() {
  // A gametocyte does not end the search for asexual parasites.
  const found = cards.some(({ dataset }) => dataset.verdict === "confirmed" && dataset.stage !== "gametocyte");
  const ended = found && "untilConfirmed" in review.dataset;
  const waiting = ended ? [] : rest(screen);
  const unseen = waiting.filter((card) => !isSeen(card));
  further.hidden = unseen.every(isInView);
  further.disabled = unseen.some(isInView);
  for (const button of shortcuts) {
    button.hidden = waiting.length === 0 || !further.hidden;
    button.disabled = busy || unseen.length > 0;
  }
  next.hidden = ended || waiting.length > 0 || !following();
  goOn.hidden = waiting.length > 0 || !next.hidden;
  back.hidden = !(undo.hidden = !lastBulk);
}

async function decideTheRest(verdict, tappedOn) {
  const chosen = rest(tappedOn).filter(isSeen);
  const answer = chosen.length > 0 && (await decide(chosen, verdict, "bulk"));
  if (!answer) return;
  lastBulk = answer.bulk;
  if (undecided(tappedOn).length > 0) showProblem(review.dataset.noPicture);
  else if (following()) turnTo(following());
  else location.assign(`${goOn.href}?bulk=${answer.bulk ?? ""}`);
}

for (const button of shortcuts) {
  button.addEventListener("click", async () => {
    const tappedOn = screen;
    busy = true;
    showDock();
    await inTurn(() => decideTheRest(button.dataset.rest, tappedOn));
    busy = false;
    settle();
  });
}
further.addEventListener("click", () => rest(screen).find((card) => !isSeen(card))?.scrollIntoView());
next.addEventListener("click", () => turnTo(following()));
skip?.addEventListener("click", () => turnTo(othersInTurn()[0]));
undo.addEventListener("click", () => inTurn(async () => (await post(undo.dataset.url.replace("/0/", `/${lastBulk}/`))) && location.reload()));
goOn.addEventListener("click", (event) => {
  event.preventDefault();
  inTurn(() => location.assign(goOn.href));
});
// The Back button may bring this page back as it was left.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// A reader who comes back from one suspect's own page goes on with its screen.
history.scrollRestoration = "manual";
turnTo(cards.find(({ dataset }) => location.hash === `#suspect-${dataset.suspect}`)?.closest(".screen") ?? screens[0]);
setInterval(watch, TICK_MS);
