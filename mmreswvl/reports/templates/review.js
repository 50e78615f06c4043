const byId = (id) => document.getElementById(id);
const video = document.querySelector("video");
const rows = document.querySelectorAll("#segments tbody tr");
const duration = percents.length * stepSeconds;
const marks = [...doubts.map((doubt) => ["doubtful", ...doubt]), ...flags];
const colourOf = (phase) => colours[phases.indexOf(phase)];
const timeline = new Timeline(byId("track"), {
  duration,
  step: stepSeconds,
  colourOf,
  onSeek: jump,
});
const LENGTH_TOLERANCE = 2;
let position = 0;
let part = null;
let target = null;
let knownDuration = 0;

function show(time) {
  position = clamp(time, 0, duration);
  const step = Math.min(Math.floor((position + 0.001) / stepSeconds), percents.length - 1);
  const middle = (step + 0.5) * stepSeconds;
  const isNow = ([, start, end]) => start < middle && middle < end;
  const index = segments.findIndex(isNow);
  const remarks = marks.filter(isNow).map(([kind]) => kind);
  if (index >= 0) remarks.unshift(`${percents[step]} %`);
  timeline.setTime(position);
  byId("time").textContent = clock(Math.floor(position + 0.001));
  byId("phase").textContent = index >= 0 ? segments[index][0] : "No picture";
  byId("certainty").textContent = remarks.join(", ");
  document.querySelector(".playing")?.classList.remove("playing");
  rows[index]?.classList.add("playing");
}

function load(next, playing) {
  part = next;
  video.hidden = false;
  byId("trouble").hidden = true;
  video.autoplay = playing;
  video.defaultPlaybackRate = video.playbackRate;
  video.src = part.url;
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

function warn(text) {
  byId("trouble").hidden = false;
  byId("problem").textContent = text;
}

function giveUp() {
  video.pause();
  video.hidden = true;
  warn(
    `This browser cannot play ${part.name}: the file has moved or lies on another disk, or the ` +
      "format is unknown to it. H.264 in MP4 plays everywhere. A desktop player can show " +
      "phases.vtt over the recording.",
  );
}

// Of a file whose clock starts late, a browser states the length, the end, or something between.
function checkLength() {
  const short = video.duration < part.duration_s - LENGTH_TOLERANCE;
  const long = video.duration > part.clock_s + part.duration_s + LENGTH_TOLERANCE;
  if (!Number.isFinite(video.duration) || !(short || long)) return;
  const [found, judged] = [video.duration, part.duration_s].map(Math.round).map(clock);
  warn(
    `This video lasts ${found}, but the ${part.name} that was judged lasts ${judged}. ` +
      "The phases may belong to another recording.",
  );
}

function pick(file) {
  // A converted copy has its own clock, which starts at 0.
  part.own_clock_s ??= part.clock_s;
  part.clock_s = file.size === part.bytes ? part.own_clock_s : 0;
  part.url = URL.createObjectURL(file);
  load(part, false);
}

function goTo(time) {
  jump(time);
  (video?.hidden === false ? video : byId("track")).scrollIntoView({ block: "nearest" });
}

if (video) {
  video.addEventListener("loadedmetadata", () => {
    // A browser that knows only the sound's format plays it without a picture, and without an error.
    if (!video.videoWidth) return giveUp();
    checkLength();
    seek();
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
  video.addEventListener("error", giveUp);
  byId("picker").addEventListener("change", ({ target: picker }) => {
    if (picker.files.length) pick(picker.files[0]);
    picker.value = "";
  });
}
const doubtStarts = doubts.map(([start]) => start);
byId("previous-doubt").addEventListener("click", () => jump(nextOf(doubtStarts, position, -1)));
byId("next-doubt").addEventListener("click", () => jump(nextOf(doubtStarts, position, 1)));
byId("zoom-in").addEventListener("click", () => timeline.zoom(2));
byId("zoom-out").addEventListener("click", () => timeline.zoom(1 / 2));
for (const button of document.querySelectorAll("[data-start]")) {
  button.addEventListener("click", () => goTo(Number(button.dataset.start)));
}
for (const button of document.querySelectorAll("[data-phase]")) {
  button.addEventListener("click", () =>
    goTo(mainBlock(segments, phases[button.dataset.phase])[1]),
  );
}
timeline.set({ segments, marks });
timeline.setConfidence(percents, stepSeconds);
jump(0);
