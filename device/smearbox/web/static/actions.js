// On every page: buttons that post to the API and then move on, touched forms, the menu, and a form's first error.

import { post } from "./api.js";

for (const button of document.querySelectorAll("[data-post]")) {
  button.addEventListener("click", async () => {
    const { post: url, body, then, confirm: question } = button.dataset;
    if (question && !confirm(question)) return;
    button.disabled = true;
    const answer = await post(url, JSON.parse(body ?? "{}"));
    if (answer) location.assign(then || answer.page);
    else button.disabled = false;
  });
}

for (const { dataset } of document.querySelectorAll("[data-post-now]")) post(dataset.postNow);

const touch = (input) => input.form?.toggleAttribute("data-touched", true);
document.addEventListener("input", ({ target }) => touch(target));
// On a slow phone, the typing may have begun before this script.
if (document.activeElement.matches("input") && document.activeElement.value) touch(document.activeElement);

const menu = document.querySelector(".menu");
document.addEventListener("click", (event) => (menu.open &&= menu.contains(event.target)));

document.querySelector(".error:not(:empty)")?.scrollIntoView({ block: "center" });
