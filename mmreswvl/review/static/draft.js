import { alarm, pause, POLL_MS, post } from "./common.js";
import { covering } from "./segments.js";

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** A case's labels, `{segments, began_as}`, with their history. Each change is saved at once. */
export class Draft {
  constructor(opened, onChange) {
    this.path = `cases/${opened.id}`;
    this.cover = ({ segments, began_as }) => ({
      segments: covering(segments, opened.duration_s, 1 / opened.rate),
      began_as,
    });
    this.base = this.cover(opened.base);
    this.labels = this.saved = this.cover(opened);
    Object.assign(this, { revision: opened.revision, past: [], future: [], onChange });
    this.failed = false;
    this.saving = null;
    // A withdrawal can leave a draft that says nothing new.
    if (opened.state === "draft" && !this.isChanged) {
      this.labels = this.base;
      this.saving = this.save();
    }
  }

  get isChanged() {
    return !same(this.labels, this.base);
  }

  get isSaved() {
    return this.labels === this.saved;
  }

  /** Whether it was done. After a failed save nothing is, so that little can be lost. */
  change(labels) {
    if (this.failed || same(labels, this.labels)) return false;
    this.past.push(this.labels);
    this.future = [];
    this.take(labels);
    return true;
  }

  undo() {
    this.travel(this.past, this.future);
  }

  redo() {
    this.travel(this.future, this.past);
  }

  travel(from, to) {
    if (this.failed || !from.length) return;
    to.push(this.labels);
    this.take(from.pop());
  }

  take(labels) {
    this.labels = labels;
    if (!this.isSaved) this.saving ??= this.save();
    this.onChange();
  }

  async save() {
    while (!this.isSaved) {
      const labels = this.labels;
      try {
        await this.send("draft", this.isChanged ? labels : null);
        Object.assign(this, { saved: labels, failed: false });
        alarm(null);
      } catch (error) {
        this.failed = true;
        const final = error.status === 409;
        alarm(
          `Your last change is NOT saved. ${error.message}${final ? "" : " Trying again…"}`,
          final,
        );
        this.onChange();
        if (final) break;
        await pause(POLL_MS);
      }
    }
    this.saving = null;
    this.onChange();
  }

  /** Send a "draft", an "approval" or a "withdrawal". */
  async send(action, labels, more = {}) {
    const sent = labels && { ...labels, segments: labels.segments.filter(([it]) => it !== null) };
    const values = { revision: this.revision, labels: sent, ...more };
    this.revision = (await post(`${this.path}/${action}`, values)).revision;
  }
}
