// Clear the page once its reader is signed out. Out of the box's reach, cover it when the session may have ended.

import { ask, backOnline, clearPage, jsonOf, showProblem } from "./api.js";

const EVERY_MS = 5000;
const { reader } = document.querySelector("script[data-reader]").dataset;
const main = document.querySelector("main");
let signedInUntil = Infinity;

async function check() {
  if (document.hidden) return;
  const lapsed = Date.now() > signedInUntil;
  main.hidden ||= lapsed;
  const response = await ask("/session", { headers: { Accept: "application/json" } });
  if (!response?.ok) return lapsed && showProblem();
  const session = await jsonOf(response);
  if (session.reader !== reader) return clearPage();
  signedInUntil = Date.now() + 1000 * session.idle_s;
  main.hidden = false;
  backOnline();
}

document.addEventListener("visibilitychange", check);
addEventListener("pageshow", check);
setInterval(check, EVERY_MS);
