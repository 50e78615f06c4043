const byId = (id) => document.getElementById(id);
const video = document.querySelector("video");
const segments = [...document.querySelectorAll("#segments button")];
const duration = percents.length * stepSeconds;
let position = 0;
let part = null;
let attempt = 0;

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

function jump(time) {
  show(time);
  if (!video) return;
  const wanted = parts.findLast(({ start_s }) => start_s <= position);
  if (wanted !== part) load(wanted, !video.paused);
  else if (video.readyState) video.currentTime = position - part.start_s;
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
    if (video.videoWidth) video.currentTime = position - part.start_s;
    else giveUp();
  });
  video.addEventListener("timeupdate", () => {
    if (video.readyState && !video.hidden) show(part.start_s + video.currentTime);
  });
  video.addEventListener("ended", () => {
    const next = parts[parts.indexOf(part) + 1];
    if (!next) return;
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
