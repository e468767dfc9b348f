// Sends a phone's photos and shows what the box makes of them.

import { DOUBLE_TAP_MS, ask, backOnline, jsonOf, pause, post, showProblem, whileVisible } from "./api.js";
import { upload } from "./upload.js";

const POLL_MS = { reading: 600, idle: 4000 };
const element = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
const [busy, list, scaleForm] = [element("busy"), element("photos"), document.querySelector("#scale form")];

// The scale belongs to this phone, so it needs a name. It is random, and says nothing about its owner.
const phone = (localStorage["smearbox-phone"] ??= crypto.getRandomValues(new Uint32Array(4)).join("-"));
const url = (path = "") => `${list.dataset.url}${path}?${new URLSearchParams({ phone })}`;

const undo = make("button", { className: "quiet" }, list.dataset.undo);
const queue = [];
const refused = new Map();
// Scales that were typed, until files are read with them. The box keeps them too.
let typed = {};
let report = null;
let sending = false;
let asked = 0;

function showBusy(state, share) {
  busy.hidden = !state;
  busy.querySelector("p").textContent = busy.dataset[state] ?? "";
  busy.querySelector("progress").value = share ?? 0;
  for (const link of document.querySelectorAll("[data-leaves]")) link.ariaDisabled = Boolean(state);
}

function show(next) {
  report = next;
  if (!sending) showBusy(report.reading && "reading", report.progress);
  for (const place of document.querySelectorAll("[data-text]")) {
    const text = report.display.texts[place.dataset.text];
    if (place.textContent !== text) place.textContent = text;
    place.hidden = !text;
  }
  element("progress").value = report.slide.advice.progress;
  const news = element("photo-news");
  if (news.textContent !== report.display.news.join("")) {
    news.replaceChildren(...report.display.news.map((text) => make("p", { className: "notice" }, text)));
  }
  news.hidden = !report.display.news.length;
  const needed = report.needs_scale.length > 0;
  if (needed === element("needs-scale").hidden) (needed ? element("needs-scale") : list).after(element("scale"));
  element("needs-scale").hidden = !needed;
  element("measure").hidden = needed;
  showScales();
  showPhotos();
}

function showPhotos() {
  const row = ({ name, status, text, last }) =>
    make("li", { className: status }, make("span", {}, name), make("span", {}, text), last && !report.reading ? undo : "");
  const photos = [...(report?.photos ?? []), ...[...refused].map(([name, text]) => ({ name, text, status: "refused" }))];
  list.replaceChildren(...photos.reverse().map(row));
  list.hidden = !photos.length;
}

function showScales() {
  // The sizes that are waiting come first, where a reader will type.
  const scales = new Map(report.needs_scale.map((size) => [size, ""]));
  for (const { size, um_per_px: value } of report.scales) if (!report.needs_scale.includes(size)) scales.set(size, value);
  const shown = JSON.stringify([...scales]);
  if (shown === scaleForm.dataset.shown) return;
  scaleForm.dataset.shown = shown;
  const field = ([size, defaultValue]) =>
    make(
      "div",
      { className: "field" },
      make("label", { htmlFor: `scale-${size}` }, scaleForm.dataset.label.replace("SIZE", size.replace("x", " × "))),
      make("input", { id: `scale-${size}`, name: size, inputMode: "decimal", autocomplete: "off", defaultValue }),
      make("p", { className: "error" }),
    );
  element("scales").replaceChildren(...[...scales].map(field));
  element("use-scale").hidden = !scales.size;
}

// An answer that a later question has overtaken is not shown.
async function update(question) {
  const mine = ++asked;
  const answer = await question;
  if (answer && mine === asked) show(answer);
  return answer;
}

async function follow() {
  for (let idleMs = Infinity; ; idleMs += POLL_MS.reading) {
    await whileVisible();
    if (!sending && (report?.reading || idleMs >= POLL_MS.idle)) {
      idleMs = 0;
      const answer = await update(ask(url()).then((response) => response?.ok && jsonOf(response)));
      if (answer) backOnline();
      else showProblem();
      // Files that arrived whole before this page was closed or lost.
      const whole = answer && answer.waiting.some(({ size, received }) => size === received);
      if (whole && !sending && !answer.needs_scale.length && !answer.reading) await read();
    }
    await pause(POLL_MS.reading);
  }
}

async function read() {
  const answer = await update(post(url("/read"), { um_per_px: typed }));
  if (answer?.reading) typed = {};
  return answer;
}

async function sendAll() {
  if (sending) return;
  sending = true;
  showBusy("sending", 0);
  let sentBytes = 0;
  do {
    while (queue.length) {
      const { file, setUp } = queue[0];
      const share = (offset) => (sentBytes + offset) / queue.reduce((sum, each) => sum + each.file.size, sentBytes || 1);
      const refusal = await upload(
        file,
        `${list.dataset.url}/${encodeURIComponent(file.name)}`,
        { phone, key: file.lastModified, set_up: setUp },
        (offset, online) => showBusy(online ? "sending" : "offline", share(offset)),
      ).catch(() => busy.dataset.unreadable);
      if (refusal) refused.set(file.name, refusal);
      else refused.delete(file.name);
      sentBytes += queue.shift().file.size;
      showPhotos();
    }
    await read();
  } while (queue.length);
  sending = false;
  showBusy(report?.reading && "reading", report?.progress);
}

for (const button of document.querySelectorAll("[data-pick]")) {
  button.addEventListener("click", () => element(button.dataset.pick).click());
}
for (const picker of document.querySelectorAll("input[type=file]")) {
  picker.addEventListener("change", () => {
    const setUp = picker.id.endsWith("set-up");
    if (setUp) typed = {};
    queue.push(...[...picker.files].map((file) => ({ file, setUp })));
    picker.value = "";
    if (queue.length) sendAll();
  });
}

scaleForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  const changed = [...scaleForm.querySelectorAll("input")].filter((input) => input.value !== input.defaultValue);
  const number = (input) => Number(input.value.trim().replace(",", "."));
  const wrong = changed.filter((input) => !(number(input) >= 0.005 && number(input) <= 1));
  for (const input of changed) input.nextElementSibling.textContent = wrong.includes(input) ? scaleForm.dataset.error : "";
  if (wrong.length) return;
  typed = Object.fromEntries(changed.map((input) => [input.name, number(input)]));
  if (await read()) element("scale").open = false;
});
undo.addEventListener("click", async () => {
  // The button moves on to the photo before, which a double tap would take back too.
  undo.disabled = true;
  await Promise.all([update(post(url("/undo"), { field: report.slide.last_field })), pause(DOUBLE_TAP_MS)]);
  undo.disabled = false;
});
element("discard").addEventListener("click", () => update(post(url("/discard"))));
addEventListener("beforeunload", (event) => sending && event.preventDefault());
follow();
