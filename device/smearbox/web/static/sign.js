// Only the questions that belong to the chosen result are shown, and only they are sent.

const form = document.getElementById("result-form");

function showQuestions() {
  for (const part of form.querySelectorAll("[data-outcomes]")) {
    part.hidden = part.disabled = !part.dataset.outcomes.split(" ").includes(form.elements.outcome.value);
  }
}

form.addEventListener("change", showQuestions);
form.addEventListener("submit", () => (form.querySelector(".dock button").disabled = true));
window.addEventListener("pageshow", () => (form.querySelector(".dock button").disabled = false));
showQuestions();
