const byId = (id) => document.getElementById(id);
const video = document.querySelector("video");
const segments = [...document.querySelectorAll("#segments button")];
const duration = percents.length * stepSeconds;
let position = 0;
let part = null;
let attempt = 0;
let target = null;
let knownDuration = 0;

function show(time) {
  position = Math.min(Math.max(time, 0), duration);
  const step = Math.min(Math.floor((position + 0.001) / stepSeconds), percents.length - 1);
  const middle = (step + 0.5) * stepSeconds;
  const within = (start, end) => Number(start) < middle && middle < Number(end);
  const segment = segments.find(({ dataset }) => within(dataset.start, dataset.end));
  const remarks = flags.filter(([, start, end]) => within(start, end)).map(([flag]) => flag);
  if (doubts.some(([start, end]) => within(start, end))) remarks.unshift("doubtful");
  if (segment) remarks.unshift(`${percents[step]} %`);
  byId("playhead").style.left = `${(100 * position) / duration}%`;
  byId("time").textContent = new Date(1000 * position + 1).toISOString().slice(11, 19);
  byId("phase").textContent = segment ? segment.textContent : "No picture";
  byId("certainty").textContent = remarks.join(", ");
  document.querySelector(".playing")?.classList.remove("playing");
  segment?.closest("tr").classList.add("playing");
}

function load(next, playing) {
  part = next;
  attempt = 0;
  video.hidden = false;
  byId("problem").hidden = true;
  video.autoplay = playing;
  video.defaultPlaybackRate = video.playbackRate;
  video.src = part.urls[0];
}

function seek() {
  target = part.clock_s + position - part.start_s;
  knownDuration = video.duration;
  video.currentTime = target;
}

// Chromium learns the end of a file whose clock starts late only as it reads, and seeks no further.
function seekOn() {
  if (target === null || video.seeking) return;
  if (video.currentTime > target - 0.01 || !video.paused) target = null;
  else if (video.duration > knownDuration) seek();
}

function jump(time) {
  show(time);
  if (!video) return;
  const wanted = parts.findLast(({ start_s }) => start_s <= position);
  if (wanted !== part) load(wanted, !video.paused);
  else if (video.readyState) seek();
}

function giveUp() {
  video.pause();
  video.hidden = true;
  byId("problem").hidden = false;
  byId("problem").textContent =
    `This browser cannot play ${part.name}: it does not know the format, or the file has moved. ` +
    "H.264 in MP4 plays everywhere. A desktop player can show phases.vtt over the recording.";
}

if (video) {
  video.addEventListener("loadedmetadata", () => {
    // A browser that knows only the sound's format plays it without a picture, and without an error.
    if (video.videoWidth) seek();
    else giveUp();
  });
  video.addEventListener("seeked", seekOn);
  video.addEventListener("durationchange", seekOn);
  for (const takeOver of ["play", "pointerdown", "keydown"]) {
    video.addEventListener(takeOver, () => (target = null));
  }
  video.addEventListener("timeupdate", () => {
    if (!video.readyState || video.hidden || target !== null) return;
    show(part.start_s + Math.max(0, video.currentTime - part.clock_s));
  });
  video.addEventListener("ended", () => {
    const next = parts[parts.indexOf(part) + 1];
    if (!next || target !== null) return;
    show(next.start_s);
    load(next, true);
  });
  video.addEventListener("error", () => {
    if (++attempt < part.urls.length) video.src = part.urls[attempt];
    else giveUp();
  });
}
byId("track").addEventListener("click", (event) => {
  const box = byId("track").getBoundingClientRect();
  jump(stepSeconds * Math.floor((percents.length * (event.clientX - box.left)) / box.width));
});
byId("next-doubt").addEventListener("click", () => {
  jump((doubts.find(([start]) => start > position + 0.001) ?? doubts[0])[0]);
});
for (const button of document.querySelectorAll("[data-start]")) {
  button.addEventListener("click", () => {
    jump(Number(button.dataset.start));
    (video ?? byId("track")).scrollIntoView({ block: "nearest" });
  });
}
jump(0);
