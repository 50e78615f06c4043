// What both screens use. `element`, `clock` and the like come from timeline.js.

export const POLL_MS = 1500;
const PATIENCE_MS = 8000;
const STATES = {
  draft: "In progress",
  predicted: "Predicted",
  unlabelled: "No labels",
  approved: "Approved",
  labelled: "Labelled",
};

export const byId = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A response. An error has the server's `status`, or none if there was no answer. */
export async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The review program does not answer. Is it still running?");
  });
  if (response.ok) return response;
  throw Object.assign(new Error(await response.text()), { status: response.status });
}

export async function get(path) {
  return (await ask(path)).json();
}

export async function post(path, values) {
  const headers = { "Content-Type": "application/json" };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  return (
    await ask(path, { method: "POST", headers, body: JSON.stringify(values), signal })
  ).json();
}

/** Show a text in an element, which is hidden while there is none. */
export function tell(id, text) {
  byId(id).textContent = text ?? "";
  byId(id).hidden = !text;
}

/** The red bar at the top. */
export function alarm(text, offerReload = false) {
  byId("alarm").hidden = !text;
  byId("alarm-text").textContent = text ?? "";
  byId("reload").hidden = !offerReload;
}

export function chip(state) {
  return element("span", { className: `chip ${state}` }, STATES[state]);
}

export function swatch(colour) {
  const node = element("span", { className: "swatch" });
  node.style.background = colour;
  return node;
}

/** A function from a label to its colour. A phase that the study no longer has is grey. */
export function palette(colours) {
  const known = new Map(colours);
  return (label) => known.get(label) ?? "#777777";
}

export function count(number, thing) {
  return `${number} ${thing}${number === 1 ? "" : "s"}`;
}

export function signature({ by, at }) {
  const date = new Date(at);
  return `${by}, ${isNaN(date) ? at : date.toLocaleDateString([], { dateStyle: "medium" })}`;
}
