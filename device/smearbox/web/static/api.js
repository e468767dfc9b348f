// Talking to the box. Every word on screen comes from the page or from the box, already translated.

// A second tap that comes sooner than this is no second wish.
export const DOUBLE_TAP_MS = 600;

const problem = document.getElementById("problem");
const csrfToken = document.querySelector("meta[name=csrf-token]").content;
let problemTimer;
let clearing = false;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function whileVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

export function showProblem(text = problem.dataset.offline) {
  problem.textContent = text;
  problem.hidden = false;
  clearTimeout(problemTimer);
  problemTimer = setTimeout(() => (problem.hidden = true), 6000);
}

export function backOnline() {
  if (problem.textContent === problem.dataset.offline) problem.hidden = true;
}

// Nothing of a patient stays on a signed-out screen. The box keeps a half-filled form for its reader.
export async function clearPage() {
  if (clearing) return;
  clearing = document.querySelector("main").hidden = true;
  const form = document.querySelector("form[data-touched]") ?? unsavedForm();
  if (form?.matches("[method=post]")) {
    const body = new URLSearchParams(new FormData(form));
    await ask("/session/unsent", { method: "POST", headers: { "X-CSRFToken": csrfToken }, body });
  }
  location.replace(location.pathname + location.search);
}

// A page that came back with its answers, refused or resumed, has them in its largest form.
const unsavedForm = () => [...document.querySelectorAll("[data-unsaved] main form")].sort((a, b) => b.length - a.length)[0];

// The response, or null if the box is silent.
export async function ask(url, options = {}, timeoutMs = 8000) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), timeoutMs);
  try {
    const response = await fetch(url, { ...options, signal: controller.signal });
    if (response.status === 401) clearPage();
    return { ok: response.ok, status: response.status, headers: response.headers, body: await response.blob() };
  } catch {
    return null;
  } finally {
    clearTimeout(timer);
  }
}

export const jsonOf = async (response) => JSON.parse(await response.body.text());

// The box's answer, or null after showing why there is none.
export async function post(url, body = {}, onRefusal = () => {}, { timeoutMs = 30000, ...options } = {}) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken };
  const response = await ask(url, { ...options, method: "POST", headers, body: JSON.stringify(body) }, timeoutMs);
  const answer = response && (await jsonOf(response).catch(() => null));
  if (answer && response.ok) return answer;
  // Only the box knows what is confirmed at this moment, on any phone. The second call names what the reader agreed to.
  if (answer?.code === "confirmed-parasites") {
    return confirm(answer.error) ? post(url, { ...body, deleting: answer.confirmed }, onRefusal) : null;
  }
  showProblem(answer?.error);
  if (answer) onRefusal(answer.code);
  return null;
}
