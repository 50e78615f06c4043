// The zoomable timeline of the review app and of report.html. Times are in seconds.

/** A new element. Children that are strings stay text. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** hh:mm:ss, with hundredths if the time has any. */
function clock(time) {
  const text = new Date(Math.round(100 * time) * 10).toISOString();
  return text.slice(11, 22).replace(/\.?0*$/, "");
}

/** Black or white, whichever can be read on a colour given as #rrggbb. */
function inkOn(colour) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#10151c" : "#fff";
}

/** A box from `start` to `end` in a row that shows `from` to `to`. */
function box(className, start, end, from, to) {
  const node = element("div", { className });
  const [left, right] = [start, end].map((time) => clamp((time - from) / (to - from), 0, 1));
  Object.assign(node.style, { left: `${100 * left}%`, right: `${100 * (1 - right)}%` });
  return node;
}

/** A box for each labelled segment, [label, start, end], of a whole recording. */
function ribbon(segments, duration, colourOf) {
  return segments
    .filter(([label]) => label !== null)
    .map(([label, start, end]) => {
      const node = box("piece", start, end, 0, duration);
      node.style.background = colourOf(label);
      return node;
    });
}

/** The nearest of the sorted times after (1) or before (-1) a time, going round at the ends. */
function nextOf(times, time, direction) {
  const ordered = direction > 0 ? times : [...times].reverse();
  return ordered.find((other) => direction * (other - time) > 0.001) ?? ordered[0];
}

/** The longest segment with a label. */
function mainBlock(segments, label) {
  const blocks = segments.filter(([other]) => other === label);
  return blocks.sort((a, b) => b[2] - b[1] - (a[2] - a[1]))[0];
}

class Timeline {
  static TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];
  static TICK_PIXELS = 90;
  static FEWEST_STEPS = 20;

  /**
   * `onSeek(time)` is told of clicks. With `onDrag(index, time, done)`, the start of each segment
   * can be dragged. The wheel zooms with Ctrl, and without it too if `ownsWheel`.
   */
  constructor(root, { duration, step, colourOf, onSeek, onDrag, ownsWheel }) {
    Object.assign(this, { duration, step, colourOf, onSeek, onDrag, ownsWheel });
    Object.assign(this, { from: 0, to: duration, time: 0, segments: [], marks: [], locked: [] });
    this.ticks = element("div", { className: "row ticks" });
    this.blocks = element("div", { className: "row blocks" });
    this.markRow = element("div", { className: "row marks" });
    this.curve = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    this.curve.setAttribute("class", "confidence");
    this.curve.setAttribute("preserveAspectRatio", "none");
    this.curve.append(document.createElementNS(this.curve.namespaceURI, "path"));
    this.playhead = element("div", { className: "playhead" });
    this.hover = element("div", { className: "hover", hidden: true });
    const rows = [this.ticks, this.blocks, this.markRow, this.curve, this.playhead, this.hover];
    this.track = element("div", { className: "track" }, ...rows);
    this.whole = element("div", { className: "row whole" });
    root.classList.add("timeline");
    root.replaceChildren(this.track, this.whole);
    this.listen();
    this.setConfidence([], step);
    new ResizeObserver(() => this.draw()).observe(this.track);
  }

  /** Change `segments`, `marks` ([kind, start, end]) or `locked` ([start, end]). */
  set(values) {
    Object.assign(this, values);
    this.draw();
  }

  setConfidence(percents, step) {
    const edge = percents.map((percent) => `V${100 - percent}h${step}`).join("");
    this.curve.firstChild.setAttribute("d", `M0 100${edge}V100z`);
    this.curve.toggleAttribute("hidden", !percents.length);
  }

  /** Move the playhead, and keep it in view. */
  setTime(time) {
    this.time = time;
    const width = this.to - this.from;
    if (time < this.from || time > this.to) this.view(time - width / 2, width);
    else this.drawPlayhead();
  }

  zoom(factor, around = clamp(this.time, this.from, this.to)) {
    const before = this.to - this.from;
    const width = clamp(before / factor, Timeline.FEWEST_STEPS * this.step, this.duration);
    this.view(around - ((around - this.from) * width) / before, width);
  }

  view(from, width) {
    this.from = clamp(from, 0, this.duration - width);
    this.to = this.from + width;
    this.draw();
  }

  timeAt(event, from = this.from, to = this.to) {
    const { left, width } = this.track.getBoundingClientRect();
    return from + clamp((event.clientX - left) / width, 0, 1) * (to - from);
  }

  onStep(time, round = Math.floor) {
    return Number((round(time / this.step + 1e-6) * this.step).toFixed(6));
  }

  listen() {
    const follow = (node, begin) =>
      node.addEventListener("pointerdown", (down) => {
        if (down.button) return;
        const move = begin(down);
        node.setPointerCapture(down.pointerId);
        node.onpointermove = (event) => move(event, false);
        node.onpointerup = node.onpointercancel = (event) => {
          node.onpointermove = node.onpointerup = node.onpointercancel = null;
          move(event.type === "pointerup" ? event : down, true);
        };
        move(down, false);
      });
    follow(this.track, (down) => {
      const index = Number(down.target.dataset.index);
      if (!index) return (event) => this.onSeek(this.onStep(this.timeAt(event)));
      // A boundary that is only clicked stays where it is.
      const grip = this.segments[index][1] - this.timeAt(down);
      return (event, done) =>
        this.onDrag(index, this.onStep(this.timeAt(event) + grip, Math.round), done);
    });
    follow(this.whole, () => (event) => {
      const width = this.to - this.from;
      this.view(this.timeAt(event, 0, this.duration) - width / 2, width);
    });
    this.track.addEventListener("pointermove", (event) => {
      const time = this.timeAt(event);
      this.hover.hidden = event.buttons > 0;
      this.hover.textContent = clock(this.onStep(time));
      this.hover.style.left = `clamp(36px, ${this.percentAt(time)}, 100% - 36px)`;
    });
    this.track.addEventListener("pointerleave", () => (this.hover.hidden = true));
    this.track.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
  }

  turnWheel(event) {
    const width = this.to - this.from;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      const pixels = event.deltaX || event.deltaY;
      this.view(this.from + (width * pixels) / this.track.clientWidth, width);
    } else if (event.ctrlKey || this.ownsWheel) {
      this.zoom(Math.exp(-event.deltaY / 300), this.timeAt(event));
    } else return;
    event.preventDefault();
  }

  percentAt(time) {
    return `${(100 * (time - this.from)) / (this.to - this.from)}%`;
  }

  draw() {
    const { from, to, duration } = this;
    const inView = ([, start, end]) => start < to && end > from;
    const pixelsPerSecond = this.track.clientWidth / (to - from);
    const blocks = this.segments
      .filter((segment) => segment[0] !== null && inView(segment))
      .map(([label, start, end]) => {
        const node = box("block", start, end, from, to);
        const colour = this.colourOf(label);
        node.title = `${label}: ${clock(start)} to ${clock(end)}`;
        if ((end - start) * pixelsPerSecond > 40) node.textContent = label;
        Object.assign(node.style, { background: colour, color: inkOn(colour) });
        return node;
      });
    const locked = this.locked.map(([start, end]) => box("locked", start, end, from, to));
    this.blocks.replaceChildren(...blocks, ...locked, ...this.handles());
    this.markRow.replaceChildren(
      ...this.marks.filter(inView).map(([kind, start, end]) => {
        return Object.assign(box(`mark ${kind}`, start, end, from, to), { title: kind });
      }),
    );
    this.curve.setAttribute("viewBox", `${from} 0 ${to - from} 100`);
    this.whole.style.visibility = to - from < duration - 0.001 ? "visible" : "hidden";
    const frame = box("window", from, to, 0, duration);
    this.whole.replaceChildren(...ribbon(this.segments, duration, this.colourOf), frame);
    this.drawTicks(pixelsPerSecond);
    this.drawPlayhead();
  }

  handles() {
    if (!this.onDrag) return [];
    return this.segments.flatMap(([, start], index) => {
      if (!index || start < this.from || start > this.to) return [];
      const handle = element("div", { className: "handle", title: "Drag to move this boundary" });
      handle.dataset.index = index;
      handle.style.left = this.percentAt(start);
      return [handle];
    });
  }

  drawTicks(pixelsPerSecond) {
    const wide = (seconds) => seconds * pixelsPerSecond >= Timeline.TICK_PIXELS;
    const gap = Timeline.TICKS.find(wide) ?? Timeline.TICKS.at(-1);
    const last = this.to - (0.7 * Timeline.TICK_PIXELS) / pixelsPerSecond;
    const ticks = [];
    for (let time = Math.ceil(this.from / gap) * gap; time < last; time += gap) {
      ticks.push(element("span", {}, clock(time)));
      ticks.at(-1).style.left = this.percentAt(time);
    }
    this.ticks.replaceChildren(...ticks);
  }

  drawPlayhead() {
    this.playhead.hidden = this.time < this.from || this.time > this.to;
    this.playhead.style.left = this.percentAt(this.time);
  }
}
