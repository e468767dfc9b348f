// Sends a backup, and then asks for it to be checked.

import { backOnline, showProblem } from "./api.js";
import { upload } from "./upload.js";

const form = document.querySelector("#restore");
const [picker, progress, button, problem] = ["#backup", "progress", "button", ".error"].map((s) => form.querySelector(s));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = true;
  progress.hidden = false;
  const [file] = picker.files;
  const showProgress = (offset, online) => {
    progress.value = offset / (file.size || 1);
    (online ? backOnline : showProblem)();
  };
  problem.textContent = (await upload(file, form.dataset.pieces, {}, showProgress).catch(() => form.dataset.failed)) ?? "";
  if (problem.textContent) {
    button.disabled = false;
    progress.hidden = true;
    return;
  }
  progress.removeAttribute("value");
  picker.disabled = true;
  form.submit();
});
