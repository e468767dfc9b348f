// Decisions about suspects. One is shown as made only when the box has stored it.

import { pause, post } from "./api.js";

// The second tap of a double tap comes sooner than this after a change on the page that the first one brought.
const SETTLING_MS = 400;

export const cards = [...document.querySelectorAll("[data-suspect]")];
export const hasPicture = (card) => card.querySelector("img")?.naturalWidth > 0;
// Taps are sent one after another, so that each knows what the last one did.
let queue = Promise.resolve();
export const inTurn = (task) => (queue = queue.then(task));

let settled;
// Lets no tap through for a moment.
export function settle() {
  document.body.classList.add("settling");
  clearTimeout(settled);
  settled = setTimeout(() => document.body.classList.remove("settling"), SETTLING_MS);
}

export async function decide(chosen, verdict, manner) {
  const suspects = chosen.map((card) => Number(card.dataset.suspect));
  const lookAgain = () => pause(2000).then(() => location.reload());
  const answer = await post(chosen[0].dataset.decisions, { suspects, verdict, was: chosen[0].dataset.verdict || null, manner }, lookAgain);
  if (!answer) return null;
  for (const card of chosen) {
    card.dataset.verdict = verdict;
    for (const button of card.querySelectorAll(".verdicts button")) button.setAttribute("aria-pressed", button.value === verdict);
  }
  if (chosen[0].closest("#chosen") && chosen[0].dataset.stage) location.reload();
  return answer;
}

async function enableVerdicts(place) {
  await place.querySelector("img")?.decode().catch(() => {});
  for (const button of place.querySelectorAll(".verdicts button")) button.disabled = false;
}

for (const card of cards) {
  const closer = card.querySelector("dialog");
  if (!closer) enableVerdicts(card);
  card.querySelector(".tile")?.addEventListener("click", () => {
    closer.querySelectorAll("img").forEach((picture) => (picture.loading = "eager"));
    closer.showModal();
    settle();
    enableVerdicts(closer);
  });
  closer?.addEventListener("close", () => settle());
  for (const button of card.querySelectorAll(".verdicts button")) {
    button.addEventListener("click", () => {
      const manner = hasPicture(closer ?? card) ? "one-by-one" : "without-picture";
      inTurn(async () => (await decide([card], button.value, manner)) && closer?.close());
    });
  }
}

for (const button of document.querySelectorAll(".stages button, .tile")) button.disabled = false;
