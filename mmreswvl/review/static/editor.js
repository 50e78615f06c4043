import { actionsOf } from "./actions.js";
import { alarm, byId, chip, count, get, palette, signature, swatch, tell } from "./common.js";
import { Draft } from "./draft.js";
import { keyOf } from "./keys.js";
import { indexAt, secondsOf } from "./segments.js";
import { SPEEDS, Viewer } from "./viewer.js";

const TOAST_MS = 3000;

/** The screen of one case. `row` is its line of the list, and `opened` all that editing needs. */
export class Editor {
  constructor(row, colours, reopen) {
    Object.assign(this, { row, reopen, colourOf: palette(colours), closed: false, busy: false });
    this.labels = colours.map(([label]) => label);
    for (const id of [
      "state",
      "saving",
      "caption",
      "toast",
      "phases",
      "timeline",
      "time",
      "duration",
    ]) {
      byId(id).replaceChildren();
    }
    for (const id of ["checks", "more", "case-problem"]) byId(id).hidden = true;
    byId("name").textContent = byId("name").title = row.name;
    byId("origin").textContent = "Reading the recording through. This is needed only once…";
    byId("approve").disabled = true;
    byId("speed").replaceChildren(...SPEEDS.map((speed) => new Option(`${speed}×`, speed)));
    const options = this.labels.map((label, index) => new Option(label, this.numberOf(index)));
    byId("relabel").replaceChildren(...options, new Option("unlabelled", "null"));
    this.viewer = new Viewer(row.id, () => this.drawMoment());
  }

  /** As actions count labels: "out of body" is the last, and -1. */
  numberOf(index) {
    return index === this.labels.length - 1 ? -1 : index;
  }

  async open(time) {
    const opened = await get(`cases/${this.row.id}`);
    if (this.closed) return;
    this.opened = this.row = opened;
    this.draft = new Draft(opened, () => this.closed || this.draw());
    this.viewer.measured(opened);
    this.timeline = new Timeline(byId("timeline"), {
      duration: opened.duration_s,
      step: 1 / opened.rate,
      colourOf: this.colourOf,
      onSeek: (to) => this.viewer.seek(to),
      onDrag: (...drag) => this.actions.drag(...drag),
      ownsWheel: true,
    });
    this.actions = actionsOf(this);
    byId("duration").textContent = `of ${clock(Math.round(opened.duration_s))}`;
    byId("phases").replaceChildren(
      ...this.labels.map((label, index) => this.phaseRow(label, index)),
    );
    byId("more").hidden = false;
    this.drawSuggestion();
    this.draw();
    this.viewer.seek(time);
  }

  close() {
    this.closed = true;
    this.viewer.close();
    clearTimeout(this.toastTimer);
  }

  /** Run a request that changes the revision, and take no status from meanwhile for a conflict. */
  async alone(request) {
    this.busy = true;
    await request().finally(() => (this.busy = false));
  }

  /** Notice other tabs, new exclusions, and a prediction that has come since. */
  async poll() {
    const { draft, opened } = this;
    if (!draft) return;
    const row = await get(`cases/${opened.id}/status`);
    if (this.closed || this.busy || !draft.isSaved || draft.failed) return;
    if (row.revision > draft.revision) {
      draft.failed = true;
      this.draw();
      return alarm("This case was changed in another tab or by another person.", true);
    }
    const isUntouched = !draft.past.length && !draft.future.length && !draft.isChanged;
    if (isUntouched && row.model && !opened.model) return this.reopen();
    const excludesMore = String(row.excluded) !== String(this.row.excluded);
    this.row = row;
    if (excludesMore) this.viewer.seek(this.viewer.time);
    this.timeline.set({ locked: row.excluded ?? [] });
    this.drawHeader();
  }

  edit(segments, told) {
    if (this.draft.change({ ...this.draft.labels, segments })) this.toast(told);
    else this.draw();
  }

  toast(text) {
    byId("toast").textContent = text;
    clearTimeout(this.toastTimer);
    this.toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
  }

  phaseRow(label, index) {
    const number = this.numberOf(index);
    const key = element("kbd", {}, (number < 0 ? "O" : keyOf(index)) || "\u00a0");
    Object.assign(key.style, {
      background: this.colourOf(label),
      color: inkOn(this.colourOf(label)),
    });
    const name = element("button", { className: "name", title: `Go to ${label}` }, label);
    const start = element("button", { className: "start" }, "Starts here");
    start.ariaLabel = `${label} starts here`;
    Object.assign(name.dataset, { do: "goToPhase", with: number });
    Object.assign(start.dataset, { do: "start", with: number });
    const total = element("span", { className: "faint" });
    return element("div", { className: "phase" }, key, name, total, start);
  }

  drawSuggestion() {
    const { marks = [], confidence = [], step_s = 1 } = this.opened.suggestion ?? {};
    this.timeline.setConfidence(confidence, step_s);
    this.timeline.set({ marks, locked: this.opened.excluded });
    const key = ["doubtful", "unfamiliar", "missing"].flatMap((kind) => {
      const found = marks.filter(([other]) => other === kind).length;
      return found ? [element("span", { className: `swatch ${kind}` }), `${found} ${kind}`] : [];
    });
    byId("mark-key").replaceChildren(...key, swatch("#8b95a166"), "the model's confidence");
    byId("checks").hidden = !this.opened.suggestion;
    for (const button of byId("checks").querySelectorAll("button")) button.disabled = !marks.length;
  }

  draw() {
    const { draft } = this;
    const { segments } = draft.labels;
    this.timeline.set({ segments });
    this.labels.forEach((label, index) => {
      const [, name, total] = byId("phases").children[index].children;
      const seconds = secondsOf(segments, label);
      name.disabled = !seconds;
      total.textContent = seconds ? clock(Math.round(seconds)) : "";
    });
    byId("undo").disabled = draft.failed || !draft.past.length;
    byId("redo").disabled = draft.failed || !draft.future.length;
    this.drawHeader();
    this.drawMoment();
  }

  drawHeader() {
    const { draft, opened, row } = this;
    const { state } = opened.base;
    byId("state").replaceChildren(chip(draft.isChanged ? "draft" : state));
    byId("origin").textContent = byId("origin").title = this.origin();
    let saving = draft.isChanged ? "Saved" : "";
    if (!draft.isSaved) saving = draft.failed ? "Not saved" : "Saving…";
    byId("saving").textContent = saving;
    const hasPhase = draft.labels.segments.some(([label]) =>
      this.labels.slice(0, -1).includes(label),
    );
    byId("approve").disabled =
      draft.failed || !hasPhase || (state === "approved" && !draft.isChanged);
    byId("discard").hidden = !draft.isChanged;
    byId("discard").textContent =
      state === "predicted" ? "Start again from the model's suggestion" : "Discard changes";
    byId("withdraw").hidden = state !== "approved";
    const replaced =
      "These labels were made for a recording of another length. Check that they fit.";
    tell("case-problem", opened.other_recording ? replaced : row.problem);
  }

  origin() {
    const { draft, opened, row } = this;
    const { state } = opened.base;
    const test = row.split === "test" ? " A test case." : "";
    if (state === "approved") {
      const approved = `Approved by ${signature(opened.approval)}.`;
      return approved + (draft.isChanged ? " Your changes count once you approve again." : test);
    }
    if (state === "labelled") {
      return (
        "From your table." + (draft.isChanged ? " Your changes count once you approve." : test)
      );
    }
    if (draft.labels.began_as === "prediction") {
      if (draft.isChanged) return "Began as the model's suggestion. Not yet approved.";
      const model = opened.earlier ? "An earlier model's" : "The model's";
      const segments = count(draft.labels.segments.length, "segment");
      return `${model} suggestion from the whole recording, tidied to ${segments}. Unchecked.`;
    }
    if (draft.isChanged) return "Not yet approved.";
    if (row.progress != null)
      return `The model is at work on it: ${Math.floor(100 * row.progress)} %`;
    return row.due ? "The model takes this case next. You can also label it yourself." : "";
  }

  drawMoment() {
    if (!this.actions || this.closed) return;
    const { time, playing, speed } = this.viewer;
    const { segments } = this.draft.labels;
    const [label, start, end] = segments[indexAt(segments, time)];
    const index = this.labels.indexOf(label);
    const marks = this.timeline.marks.filter(
      ([, from, to]) => from <= time + 1e-6 && time + 1e-6 < to,
    );
    this.timeline.setTime(time);
    byId("time").textContent = clock(time);
    byId("play").textContent = playing ? "Pause" : "Play";
    if (document.activeElement !== byId("speed")) byId("speed").value = speed;
    if (document.activeElement !== byId("relabel")) {
      byId("relabel").value = index < 0 ? "null" : this.numberOf(index);
    }
    byId("caption").replaceChildren(
      swatch(label === null ? "transparent" : this.colourOf(label)),
      element("strong", {}, label ?? "unlabelled"),
      element("span", { className: "faint" }, ` ${clock(start)} to ${clock(end)}`),
      ...marks.map(([kind]) => ` · ${kind}`),
    );
    [...byId("phases").children].forEach((row, at) => row.classList.toggle("now", at === index));
  }
}
