// The live view and its focus meter. The next picture is asked for only when the last one has come.

import { ask, pause, whileVisible } from "./api.js";

const INTERVAL_MS = 150;
const live = document.getElementById("live");
const focus = document.getElementById("focus");

export async function showBlob(image, blob) {
  const former = image.src;
  image.src = URL.createObjectURL(blob);
  await image.decode().catch(() => {});
  image.hidden = false;
  URL.revokeObjectURL(former);
}

async function watch() {
  for (;;) {
    await whileVisible();
    const rest = pause(INTERVAL_MS);
    const response = await ask(live.dataset.source);
    const seeing = response?.status === 200;
    if (seeing) await showBlob(live, response.body);
    live.hidden = !seeing;
    document.getElementById("no-picture").hidden = seeing;
    showFocus(seeing ? response.headers.get("X-Focus") : null);
    await (seeing ? rest : pause(500));
  }
}

function showFocus(value) {
  focus.dataset.state = value === null ? "" : Number(value) >= Number(focus.dataset.needed) ? "sharp" : "blurred";
  focus.querySelector("progress").value = Number(value);
}

if (live) watch();
