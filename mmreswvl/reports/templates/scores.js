const main = document.querySelector("main");
const sampleRate = Number(main.dataset.rate);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Which method's details are shown. A browser may restore the choice when the page is reloaded.
const chooser = document.getElementById("shown");
if (chooser) {
  const show = () => (main.dataset.shown = chooser.value);
  chooser.addEventListener("change", show);
  addEventListener("pageshow", show);
}

// Sorting.
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function sortBy(heading) {
  const table = heading.closest("table");
  const column = heading.cellIndex;
  const holdsNames = column < Number(table.className.match(/names-(\d)/)[1]);
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[column].textContent;
    return { row, text, figure: parseFloat(text) };
  });
  rows.sort((a, b) => {
    if (holdsNames) return sign * byName(a.text, b.text);
    // A figure that is not defined comes last either way.
    return isNaN(a.figure) - isNaN(b.figure) || sign * (a.figure - b.figure) || 0;
  });
  table.tBodies[0].replaceChildren(...rows.map(({ row }) => row));
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

for (const button of document.querySelectorAll(".sortable th button")) {
  button.parentElement.addEventListener("click", () => sortBy(button.parentElement));
}

// Reading the ribbons.
const ribbons = document.getElementById("ribbons");
const legend = ribbons.querySelector(".legend");
const cursor = element("div", "cursor");
const marked = element("div", "marked");
const reading = element("div", "reading");

// The legend stays in view, and must not cover the video that a link leads to.
new ResizeObserver(() => ribbons.style.setProperty("--legend", `${legend.offsetHeight}px`)).observe(legend);

const stepsOf = (tracks) => Number(tracks.getAttribute("aria-valuemax")) + 1;
const stepOf = (tracks) => Number(tracks.getAttribute("aria-valuenow"));

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  const minutes = Math.floor(tenths / 600);
  const two = (number) => (number < 10 ? `0${number}` : number);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${start}:${two((tenths % 600) / 10)}`;
}

/** The legend's entry for a step. Each path skips (m) and covers (h) steps in turn. */
function phaseAt(ribbon, step) {
  for (const path of ribbon.children) {
    let end = 0;
    for (const [, skipped, covered] of path.getAttribute("d").matchAll(/m(\d+) 0h(\d+)/g)) {
      const start = end + Number(skipped);
      end = start + Number(covered);
      if (start <= step && step < end) return document.getElementById(path.getAttribute("class"));
    }
  }
}

function read(tracks, wanted) {
  const step = Math.max(0, Math.min(Math.floor(wanted), stepsOf(tracks) - 1));
  const time = clock(step / sampleRate);
  const names = tracks.previousElementSibling.children;
  const spoken = [time];
  reading.replaceChildren(element("strong", "", time));
  tracks.querySelectorAll("svg").forEach((ribbon, row) => {
    const name = names[row].textContent;
    const phase = phaseAt(ribbon, step).cloneNode(true);
    spoken.push(`${name}: ${phase.textContent}`);
    reading.append(element("span", "", name), element("span", "", ...phase.childNodes));
  });
  tracks.setAttribute("aria-valuenow", step);
  tracks.setAttribute("aria-valuetext", spoken.join("; "));
  cursor.style.left = `${(100 * (step + 0.5)) / stepsOf(tracks)}%`;
  tracks.append(cursor);
  document.body.append(reading);
  placeReading();
}

/** Under the time axis, or over the ribbons where the window ends there. */
function placeReading() {
  if (!cursor.isConnected) return;
  const { left, top, bottom } = cursor.getBoundingClientRect();
  const { width, height } = reading.getBoundingClientRect();
  const furthest = document.documentElement.clientWidth - width - 4;
  reading.style.left = `${Math.max(4, Math.min(left - width / 2, furthest))}px`;
  reading.style.top = `${bottom + 22 + height < innerHeight ? bottom + 22 : top - height - 4}px`;
}

function stopReading() {
  cursor.remove();
  reading.remove();
}

function point(event) {
  const tracks = event.target.closest(".tracks");
  if (!tracks) return stopReading();
  const { left, width } = tracks.getBoundingClientRect();
  read(tracks, ((event.clientX - left) / width) * stepsOf(tracks));
}

addEventListener("scroll", placeReading);
document.documentElement.addEventListener("pointermove", point);
document.documentElement.addEventListener("pointerdown", point);

ribbons.addEventListener("focusin", ({ target }) => {
  if (target.matches(".tracks")) read(target, stepOf(target));
});
ribbons.addEventListener("focusout", ({ target }) => {
  if (target.contains(cursor)) stopReading();
});

ribbons.addEventListener("keydown", (event) => {
  const tracks = event.target;
  if (event.key === "Escape") stopReading();
  if (!tracks.matches(".tracks") || event.altKey || event.ctrlKey || event.metaKey) return;
  const stride = event.shiftKey ? 1 : Math.ceil(stepsOf(tracks) / 100);
  const move = { ArrowLeft: -stride, ArrowRight: stride, Home: -Infinity, End: Infinity }[event.key];
  if (!move) return;
  event.preventDefault();
  read(tracks, stepOf(tracks) + move);
});

ribbons.addEventListener("click", ({ target }) => {
  const error = target.closest(".errors button");
  if (!error) return;
  const tracks = error.closest(".video").querySelector(".tracks");
  const [start, end] = error.value.split(" ").map(Number);
  marked.style.left = `${(100 * start) / stepsOf(tracks)}%`;
  marked.style.width = `${(100 * (end - start)) / stepsOf(tracks)}%`;
  tracks.append(marked);
  tracks.setAttribute("aria-valuenow", start);
});
