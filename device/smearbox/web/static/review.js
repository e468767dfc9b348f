// Decisions about suspects. One is shown as made only when the box has stored it.

import { pause, post } from "./api.js";

const finishing = document.getElementById("finishing");
const cards = [...document.querySelectorAll("[data-suspect]")];
const undecided = () => cards.filter((card) => card.closest("#shown") && !card.dataset.verdict);
// Taps are sent one after another, so that each knows what the last one did.
let queue = Promise.resolve();
const inTurn = (task) => (queue = queue.then(task));

async function decide(chosen, verdict) {
  if (chosen.length === 0) return true;
  const suspects = chosen.map((card) => Number(card.dataset.suspect));
  const url = chosen[0].closest("[data-decisions]").dataset.decisions;
  const lookAgain = () => pause(2000).then(() => location.reload());
  if (!(await post(url, { suspects, verdict, was: chosen[0].dataset.verdict || null }, lookAgain))) return false;
  for (const card of chosen) {
    card.dataset.verdict = verdict;
    for (const button of card.querySelectorAll("button")) button.setAttribute("aria-pressed", button.value === verdict);
  }
  showFinishing();
  return true;
}

function showFinishing() {
  if (!finishing) return;
  const confirmed = cards.some((card) => card.dataset.verdict === "confirmed");
  const shortcuts = [...finishing.querySelectorAll("[data-rest]")];
  for (const button of shortcuts) {
    button.hidden = undecided().length === 0 || (confirmed && "untilConfirmed" in button.dataset);
  }
  document.getElementById("go-on").hidden = shortcuts.some((button) => !button.hidden);
}

for (const card of cards) {
  for (const button of card.querySelectorAll("button")) {
    button.addEventListener("click", () => inTurn(() => decide([card], button.value)));
  }
}

for (const button of finishing?.querySelectorAll("[data-rest], #go-on") ?? []) {
  button.addEventListener("click", (event) => {
    event.preventDefault();
    const { rest } = button.dataset;
    inTurn(async () => (!rest || (await decide(undecided(), rest))) && location.assign(finishing.dataset.then));
  });
}

showFinishing();
