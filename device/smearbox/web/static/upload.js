// Sends a file in pieces, and goes on after a dropped connection. The box says how much it has, so none is stored twice.

import { ask, jsonOf, pause } from "./api.js";

const PIECE_BYTES = 2 ** 21;
const PIECE_TIMEOUT_MS = 60000;
const RETRY_MS = 1500;
const headers = { Accept: "application/json", "X-CSRFToken": document.querySelector("meta[name=csrf-token]").content };

// Resolves to the box's refusal, if there is one. `onProgress` hears the bytes that have arrived, and if the box answers.
export async function upload(file, url, query, onProgress) {
  let offset = 0;
  do {
    const body = await file.slice(offset, offset + PIECE_BYTES).arrayBuffer();
    const about = new URLSearchParams({ ...query, offset, size: file.size });
    const response = await ask(`${url}?${about}`, { method: "PUT", headers, body }, PIECE_TIMEOUT_MS);
    const answer = response && (await jsonOf(response).catch(() => null));
    if (answer && !response.ok) return answer.error;
    offset = answer?.received ?? offset;
    onProgress(offset, Boolean(answer));
    if (!answer) await pause(RETRY_MS);
  } while (offset < file.size);
}
