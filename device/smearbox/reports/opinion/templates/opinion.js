// Writes the answer with its checksum, as answers.py reads it. The page also works where this does not run.

const form = document.querySelector("form");
const byId = (id) => document.getElementById(id);
const ticked = (selector) => Array.from(form.querySelectorAll(`${selector}:checked`), (input) => input.value);
const typed = (id) => byId(id).value.replace(/\s+/g, " ").replace(/>/g, form.dataset.greater).trim();

function checksum(text) {
  let crc = ~0;
  const plain = text.normalize("NFKD").replace(/[^\p{L}\p{N}]/gu, "").toLowerCase();
  for (const byte of new TextEncoder().encode(plain)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return (~crc >>> 0).toString(16).toUpperCase().padStart(8, "0");
}

function update() {
  const { key, name, note, end } = form.dataset;
  // A colon in the name could pass for the note's.
  const expert = typed("expert").replace(/:/g, "");
  const given = [...Array.from(form.querySelectorAll(".calls"), (calls) => calls.querySelector(":checked")), expert];
  byId("missing").querySelectorAll("a").forEach((link, index) => (link.hidden = Boolean(given[index])));
  byId("missing").hidden = given.every(Boolean);
  byId("ready").hidden = !given.every(Boolean);
  byId("copied").hidden = true;

  const lines = [...ticked(".calls input"), ...ticked("[name=species]"), `${name}: ${expert}`];
  if (typed("note")) lines.push(`${note}: ${typed("note")}`);
  const answer = byId("answer");
  answer.value = [`SMEARBOX ${key} ${checksum(lines.join(""))}`, ...lines, `${end} ${key}`].join("\n");
  answer.style.height = 0;
  answer.style.height = `${answer.scrollHeight + 2}px`;
}

byId("copy").addEventListener("click", () => {
  byId("answer").select();
  // A file that a messenger opens is no secure context, and so has no navigator.clipboard.
  byId("copied").hidden = !document.execCommand("copy");
});
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", update);
update();
byId("with-script").hidden = false;
byId("without-script").hidden = true;
