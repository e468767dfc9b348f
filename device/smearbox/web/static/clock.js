// Offers this phone's time to the box, and asks the reader when the box will not take it unconfirmed.

const form = document.getElementById("clock");

function localTime() {
  const now = new Date();
  const east = -now.getTimezoneOffset();
  const twoDigits = (number) => String(Math.floor(number)).padStart(2, "0");
  const offset = `${east < 0 ? "-" : "+"}${twoDigits(Math.abs(east) / 60)}:${twoDigits(Math.abs(east) % 60)}`;
  return new Date(now.getTime() + east * 60000).toISOString().replace("Z", offset);
}

function showTime() {
  const style = { dateStyle: "full", timeStyle: "short" };
  form.querySelector("time").textContent = new Date().toLocaleString(document.documentElement.lang, style);
}

async function offerTime(confirmed) {
  const token = document.querySelector('meta[name="csrf-token"]').content;
  const answer = await fetch(form.dataset.url, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-CSRFToken": token },
    body: JSON.stringify({ time: localTime(), confirmed }),
  })
    .then((response) => response.json())
    .catch(() => ({ error: form.dataset.failed }));
  if (answer.error) form.querySelector('[role="status"]').textContent = answer.error;
  form.hidden = Boolean(answer.trusted);
  // Any other page may hold something half typed.
  if (answer.trusted && document.querySelector(".checks")) location.reload();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  offerTime(true);
});
showTime();
setInterval(showTime, 5000);
if ("unset" in form.dataset) offerTime(false);
