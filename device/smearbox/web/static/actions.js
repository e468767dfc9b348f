// On every page: buttons that post to the API and then move on, the menu, and a refused form's first error.

import { post } from "./api.js";

for (const button of document.querySelectorAll("[data-post]")) {
  button.addEventListener("click", async () => {
    const { post: url, body, then, confirm: question } = button.dataset;
    if (question && !confirm(question)) return;
    button.disabled = true;
    if (await post(url, JSON.parse(body ?? "{}"))) location.assign(then);
    else button.disabled = false;
  });
}

const menu = document.querySelector(".menu");
document.addEventListener("click", (event) => (menu.open &&= menu.contains(event.target)));

document.querySelector(".error:not(:empty)")?.scrollIntoView({ block: "center" });
