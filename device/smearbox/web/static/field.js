// A whole field: tap to look closer, and mark what the box missed.

import { post } from "./api.js";

const LOUPE_UM = 14;
const [whole, loupe, closer, pointer] = ["whole", "loupe", "closer", "pointer"].map((id) => document.getElementById(id));
let point;

function lookAt(event) {
  if (event.target.closest("a")) return;
  const { width, height } = whole.viewBox.baseVal;
  const tapped = new DOMPoint(event.clientX, event.clientY).matrixTransform(event.currentTarget.getScreenCTM().inverse());
  const [x, y] = [Math.min(Math.max(tapped.x, 0), width), Math.min(Math.max(tapped.y, 0), height)];
  const side = LOUPE_UM / Number(whole.dataset.umPerPx);
  point = { x: x / width, y: y / height };
  loupe.setAttribute("viewBox", `${x - side / 2} ${y - side / 2} ${side} ${side}`);
  for (const [name, value] of Object.entries({ cx: x, cy: y, r: side / 3 })) pointer.setAttribute(name, value);
  closer.hidden = false;
  document.getElementById("chosen")?.remove();
}

whole?.addEventListener("click", lookAt);
loupe.addEventListener("click", lookAt);

for (const button of document.querySelectorAll("[data-mark]")) {
  button.addEventListener("click", async () => {
    button.disabled = true;
    const marked = await post(whole.dataset.marks, { ...point, stage: button.dataset.mark || null });
    if (marked) location.assign(marked.page);
    else button.disabled = false;
  });
}
