import { alarm, byId, tell } from "./common.js";
import * as edit from "./segments.js";
import { SPEEDS } from "./viewer.js";

/** What the keys and buttons of an open case do. */
export function actionsOf(editor) {
  const { viewer, draft, timeline, opened } = editor;
  const step = 1 / opened.rate;
  const segments = () => draft.labels.segments;
  const here = () => edit.indexAt(segments(), viewer.time);
  const nearest = () => edit.nearestBoundary(segments(), viewer.time);
  const labelOf = (index) => (index === null ? null : editor.labels.at(index));
  const isLabel = (index) => index === null || index < editor.labels.length - 1;

  // A stretch that begins inside another is no stop of its own.
  const toCheck = () =>
    timeline.marks.filter(([kind, start]) => {
      const holds = ([, from, to]) => from < start && start < to;
      return kind === "missing" || !timeline.marks.some(holds);
    });

  function pauseAt(time) {
    viewer.playing = null;
    viewer.seek(time);
  }

  function visit(stretches, direction) {
    const starts = stretches.map(([, start]) => timeline.onStep(start - 1e-3 * step, Math.ceil));
    const reachable = starts.filter((start) => start < opened.duration_s).sort((a, b) => a - b);
    if (reachable.length) viewer.seek(nextOf(reachable, viewer.time, direction));
  }

  return {
    play() {
      if (viewer.playing) return viewer.stop();
      if (viewer.time + step >= opened.duration_s) viewer.time = 0;
      viewer.play();
    },
    setSpeed(speed) {
      viewer.speed = speed;
      if (viewer.playing) viewer.play();
      else editor.drawMoment();
    },
    changeSpeed(by) {
      this.setSpeed(SPEEDS[SPEEDS.indexOf(viewer.speed) + by] ?? viewer.speed);
    },
    back: () => pauseAt(viewer.time - step),
    forward: () => pauseAt(viewer.time + step),
    skip: (seconds) => viewer.seek(viewer.time + seconds),
    previousBoundary: () => visit(segments(), -1),
    nextBoundary: () => visit(segments(), 1),
    previousMark: () => visit(toCheck(), -1),
    nextMark: () => visit(toCheck(), 1),
    goToPhase: (index) => viewer.seek(mainBlock(segments(), labelOf(index))[1]),
    zoomIn: () => timeline.zoom(2),
    zoomOut: () => timeline.zoom(1 / 2),

    start(index) {
      if (!isLabel(index)) return;
      const label = labelOf(index);
      const told = `${label} starts at ${clock(viewer.time)}`;
      editor.edit(edit.startAt(segments(), viewer.time, label), told);
    },
    relabel(index) {
      if (!isLabel(index)) return;
      const label = labelOf(index);
      editor.edit(edit.relabel(segments(), here(), label), `Now ${label ?? "unlabelled"}`);
    },
    chooseLabel() {
      byId("relabel").focus();
      byId("relabel").showPicker?.();
    },
    bringBoundary() {
      editor.edit(edit.moveBoundary(segments(), nearest(), viewer.time), "Boundary moved here");
    },
    nudge(direction) {
      if (!nearest()) return;
      const time = timeline.onStep(segments()[nearest()][1] + direction * step, Math.round);
      editor.edit(edit.moveBoundary(segments(), nearest(), time), `Boundary at ${clock(time)}`);
      pauseAt(time);
    },
    drag(index, time, done) {
      const start = segments()[index][1];
      const isMoved = time !== timeline.onStep(start, Math.round);
      const moved = isMoved ? edit.moveBoundary(segments(), index, time) : segments();
      pauseAt(time);
      if (done) editor.edit(moved, `Boundary at ${clock(time)}`);
      else timeline.set({ segments: moved });
    },
    split: () => editor.edit(edit.split(segments(), viewer.time), "Split"),
    mergeBack: () => editor.edit(edit.merge(segments(), here(), -1), "Merged"),
    mergeOn: () => editor.edit(edit.merge(segments(), here(), 1), "Merged"),
    undo: () => draft.undo(),
    redo: () => draft.redo(),
    discard() {
      if (draft.change(draft.base)) editor.toast("Changes discarded. Undo brings them back.");
    },

    approve() {
      if (byId("approve").disabled) return;
      viewer.stop();
      const gaps = Math.round(edit.secondsOf(segments(), null));
      byId("approval-title").textContent = `Approve ${opened.name}`;
      tell(
        "approval-gaps",
        gaps ? `${clock(gaps)} is unlabelled, and will not be learnt from.` : null,
      );
      tell("approval-problem", null);
      byId("approver").value = sessionStorage.getItem("approver") ?? "";
      byId("approval").showModal();
    },
    async confirmApproval() {
      const by = byId("approver").value;
      sessionStorage.setItem("approver", by);
      await draft.saving;
      try {
        await editor.alone(() => draft.send("approval", draft.labels, { by }));
      } catch (error) {
        return tell("approval-problem", `NOT approved: ${error.message}`);
      }
      this.leave();
    },
    async withdraw() {
      if (!confirm("Withdraw the approval? The labels stay as a draft, which training ignores."))
        return;
      await draft.saving;
      try {
        await editor.alone(() => draft.send("withdrawal", null));
      } catch (error) {
        return alarm(`The approval is NOT withdrawn. ${error.message}`, true);
      }
      editor.reopen();
    },
    help: () => byId("help").showModal(),
    leave: () => (location.hash = ""),
  };
}
