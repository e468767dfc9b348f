// Only the questions that belong to the chosen result are shown, and only they are sent.
// The box words what they would sign, and that stands beside the button.

const form = document.getElementById("result-form");
const button = form.querySelector(".dock button");
const draft = document.getElementById("draft");
const NOT_IN_THE_DRAFT = ["csrf_token", "amendment", "reason", "shown", "shown_reader"];
// The button appears where the last page's was, so a double tap there must not sign.
const SECOND_TAP_MS = 700;
let asking;

function showQuestions() {
  for (const part of form.querySelectorAll("[data-outcomes]")) {
    part.hidden = part.disabled = !part.dataset.outcomes.split(" ").includes(form.elements.outcome.value);
  }
  // The cells that were counted by hand say which film it was.
  document.getElementById("film").hidden = form.elements.outcome.value === "positive" && !!form.elements.hand_cells.value;
}

async function showDraft() {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const answers = new URLSearchParams(new FormData(form));
  for (const name of NOT_IN_THE_DRAFT) answers.delete(name);
  draft.setAttribute("aria-busy", "true");
  let words = "";
  try {
    const response = await fetch(`${draft.dataset.source}?${answers}`, { signal, redirect: "error" });
    if (response.ok) words = await response.text();
  } catch {
    // Without an answer the draft is left empty, since the former one may be wrong by now.
  }
  if (signal.aborted) return;
  draft.innerHTML = words;
  draft.removeAttribute("aria-busy");
}

function follow() {
  showQuestions();
  showDraft();
}

form.addEventListener("input", ({ target }) => {
  if (target.name.startsWith("hand_") && target.value) form.elements.count_pending.checked = false;
  follow();
});
form.addEventListener("submit", () => (button.disabled = true));
// A phone may go back to this page just as it left it, with the button disabled.
window.addEventListener("pageshow", () => {
  button.disabled = true;
  setTimeout(() => (button.disabled = false), SECOND_TAP_MS);
  follow();
});
button.disabled = true;
showQuestions();
form.querySelector("[role=alert]")?.scrollIntoView({ block: "center" });
