// Keeps the screen on while the reader's hands are at the microscope.
// The Wake Lock API needs HTTPS, but a browser also stays awake for a playing video. Chrome asks a file's video to be
// large or audible, and asks of a stream only that it is on the screen.

const canvas = Object.assign(document.createElement("canvas"), { width: 2, height: 2 });
// Some browsers capture only a canvas that has a context already.
const context = canvas.getContext("2d");
const video = Object.assign(document.createElement("video"), { id: "awake", muted: true, playsInline: true, ariaHidden: "true" });
video.srcObject = canvas.captureStream();
document.body.append(video);

// A stream has a frame only when its canvas is drawn on, and a phone pauses a page that it has put away.
function keepPlaying() {
  context.clearRect(0, 0, 2, 2);
  if (video.paused && !document.hidden) video.play().catch(() => {});
}

keepPlaying();
setInterval(keepPlaying, 1000);
document.addEventListener("click", keepPlaying);
