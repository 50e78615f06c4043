// Shows the screen that the address names, and hands it keys, clicks and the server's news.

import { alarm, byId, get, pause, POLL_MS, tell } from "./common.js";
import { Editor } from "./editor.js";
import { actionOf } from "./keys.js";
import { drawOverview } from "./overview.js";

let editor = null;
let visit = null;

async function route(time = 0) {
  const leaving = editor;
  const thisVisit = (visit = {});
  if (leaving?.draft && !leaving.draft.isSaved) {
    // Stay, so that a save that fails is seen.
    while (leaving.draft.saving && !leaving.draft.failed) await pause(20);
    if (!leaving.draft.isSaved) return history.replaceState(null, "", `#${leaving.row.id}`);
  }
  leaving?.close();
  editor = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  alarm(null);
  const study = await get("cases").catch((error) => alarm(error.message));
  if (!study || visit !== thisVisit) return;
  const row = study.cases.find(({ id }) => `#${id}` === location.hash);
  byId("overview").hidden = Boolean(row);
  byId("editor").hidden = !row;
  if (!row) {
    drawOverview(study);
    return byId("next-case").focus();
  }
  const opening = (editor = new Editor(row, study.colours, () => route(opening.viewer.time)));
  await opening.open(time).catch((error) => {
    if (opening.closed) return;
    byId("origin").textContent = "";
    tell("case-problem", error.message);
  });
}

async function poll() {
  for (let lost = false; ; await pause(POLL_MS)) {
    if (document.hidden) continue;
    try {
      if (editor) await editor.poll();
      else if (!byId("overview").hidden) drawOverview(await get("cases"));
      if (lost && !editor?.draft?.failed) alarm(null);
      lost = false;
    } catch (error) {
      lost = true;
      if (!editor?.draft?.failed) alarm(error.message);
    }
  }
}

function moveInList(event) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const rows = [...document.querySelectorAll(".case")];
  rows[rows.indexOf(document.activeElement) + by]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (!editor) return moveInList(event);
  if (document.querySelector("dialog[open]")) return;
  if (event.target.matches("select")) {
    if (/^(Arrow(Up|Down)|Enter|Tab|Shift)$/.test(event.key)) return;
    event.target.blur();
    if (event.key === "Escape") return;
  }
  const [action, argument] = actionOf(event) ?? [];
  if (!action) return;
  event.preventDefault();
  if (editor.actions) editor.actions[action](argument);
  else if (action === "leave") location.hash = "";
});
// A clicked button takes no focus, so Space still plays.
byId("editor").addEventListener("mousedown", (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  document.activeElement.blur();
});
byId("editor").addEventListener("click", (event) => {
  const { dataset } = event.target.closest("[data-do]") ?? {};
  if (dataset) editor?.actions?.[dataset.do](Number(dataset.with));
});
for (const [id, action] of [
  ["speed", "setSpeed"],
  ["relabel", "relabel"],
]) {
  byId(id).addEventListener("change", ({ target }) => {
    target.blur();
    editor?.actions?.[action](JSON.parse(target.value));
  });
}
byId("approval").addEventListener("submit", (event) => {
  event.preventDefault();
  if (editor && !editor.busy) editor.actions.confirmApproval();
});
for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
byId("reload").addEventListener("click", () => {
  const time = editor.viewer.time;
  editor.close();
  editor = null;
  route(time);
});
window.addEventListener("beforeunload", (event) => {
  if (editor?.draft && !editor.draft.isSaved) event.preventDefault();
});
window.addEventListener("hashchange", () => route());
route();
poll();
