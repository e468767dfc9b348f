// Decisions about suspects. One is shown as made only when the box has stored it, and no tap decides what the reader
// has not had on the screen.

import { pause, post, showProblem } from "./api.js";

// The second tap of a double tap comes sooner than this after the page that the first one opened.
const ARRIVING_MS = 700;
const GLANCE_MS = 250;
const LEAST_SHARE_IN_VIEW = 0.7;

const [finishing, shortcuts, further, goOn] = ["finishing", "shortcuts", "further", "go-on"].map((id) => document.getElementById(id));
const cards = [...document.querySelectorAll("[data-suspect]")];
const undecided = () => cards.filter((card) => card.closest("#shown") && !card.dataset.verdict);
const seen = new Set();
const inView = new Map();
const arrived = pause(ARRIVING_MS);
// Taps are sent one after another, so that each knows what the last one did.
let queue = Promise.resolve();
const inTurn = (task) => (queue = queue.then(task));

const hasPicture = (card) => card.querySelector("img")?.naturalWidth > 0;
const loaded = (card) => card.querySelector("img")?.decode().catch(() => {});

// A card is seen once its picture has stood in view, clear of the buttons at the foot of the screen.
const watcher = new IntersectionObserver(
  (entries) => entries.forEach(({ target, intersectionRatio }) => glance(target.closest("[data-suspect]"), intersectionRatio)),
  { threshold: LEAST_SHARE_IN_VIEW, rootMargin: `0px 0px -${document.querySelector(".dock")?.offsetHeight ?? 0}px 0px` },
);

async function glance(card, share) {
  inView.delete(card);
  if (share < LEAST_SHARE_IN_VIEW) return;
  const thisGlance = Symbol();
  inView.set(card, thisGlance);
  await loaded(card);
  await pause(GLANCE_MS);
  if (inView.get(card) === thisGlance && hasPicture(card)) seen.add(card);
}

async function decide(chosen, verdict, manner) {
  const suspects = chosen.map((card) => Number(card.dataset.suspect));
  const url = chosen[0].closest("[data-decisions]").dataset.decisions;
  const lookAgain = () => pause(2000).then(() => location.reload());
  const answer = await post(url, { suspects, verdict, was: chosen[0].dataset.verdict || null, manner }, lookAgain);
  if (!answer) return null;
  for (const card of chosen) {
    card.dataset.verdict = verdict;
    for (const button of card.querySelectorAll("button")) button.setAttribute("aria-pressed", button.value === verdict);
  }
  showFinishing();
  if (chosen[0].closest("#chosen") && chosen[0].dataset.stage) location.reload();
  return answer;
}

async function decideTheRest(verdict) {
  const rest = undecided();
  if (rest.length === 0) return;
  const unseen = rest.find((card) => !seen.has(card));
  if (unseen) {
    const isGone = unseen.querySelector("img")?.complete !== false && !hasPicture(unseen);
    showProblem(isGone ? shortcuts.dataset.noPicture : shortcuts.dataset.unseen);
    unseen.scrollIntoView({ block: "center" });
    return;
  }
  const answer = await decide(rest, verdict, "bulk");
  if (answer) location.assign(`${goOn.href}?bulk=${answer.bulk ?? ""}`);
}

function showFinishing() {
  if (!finishing) return;
  // A gametocyte does not end the search for asexual parasites.
  const confirmed = cards.some(({ dataset }) => dataset.verdict === "confirmed" && dataset.stage !== "gametocyte");
  shortcuts.hidden = further.hidden = undecided().length === 0 || (confirmed && "untilConfirmed" in shortcuts.dataset);
  goOn.hidden = !shortcuts.hidden;
  further.disabled = shortcuts.getBoundingClientRect().bottom <= finishing.getBoundingClientRect().top;
}

// Brings the first card that is not wholly on the screen to its top, and after the last one the shortcuts.
function scrollFurther() {
  const foot = finishing.getBoundingClientRect().top;
  const next = cards.find((card) => card.closest("#shown") && card.getBoundingClientRect().bottom > foot) ?? shortcuts;
  scrollBy(0, next === shortcuts ? next.getBoundingClientRect().bottom + 8 - foot : next.getBoundingClientRect().top - 8);
}

for (const card of cards) {
  watcher.observe(card.querySelector(".crop"));
  for (const button of card.querySelectorAll("button")) {
    Promise.all([arrived, loaded(card)]).then(() => (button.disabled = false));
    button.addEventListener("click", () => {
      const wasShown = hasPicture(card) && (seen.has(card) || inView.has(card));
      inTurn(() => decide([card], button.value, wasShown ? "one-by-one" : "without-picture"));
    });
  }
}

for (const button of shortcuts?.querySelectorAll("button") ?? []) {
  arrived.then(() => (button.disabled = false));
  button.addEventListener("click", () => inTurn(() => decideTheRest(button.value)));
}
for (const button of document.querySelectorAll(".stages button")) {
  arrived.then(() => (button.disabled = false));
}
further?.addEventListener("click", scrollFurther);
for (const event of ["scroll", "resize"]) addEventListener(event, showFinishing);
goOn?.addEventListener("click", (event) => {
  event.preventDefault();
  inTurn(() => location.assign(goOn.href));
});

showFinishing();
