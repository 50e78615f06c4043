import { byId, chip, count, palette, signature, swatch, tell } from "./common.js";

const isDone = ({ state }) => state === "approved" || state === "labelled";
let drawn = new Map(); // what did not change is not built again, so it keeps focus and clicks

/** The screen of all cases. */
export function drawOverview(study) {
  const { cases, colours, rounds } = study;
  const done = cases.filter(isDone);
  const open = cases.filter((row) => !isDone(row));
  const earlier = drawn;
  drawn = new Map();
  const kept = (facts, build) => {
    const key = JSON.stringify(facts);
    drawn.set(key, earlier.get(key) ?? build());
    return drawn.get(key);
  };
  const group = (title, note, rows) => {
    if (!rows.length) return [];
    const heading = () => element("h2", {}, title, element("span", { className: "faint" }, note));
    const lines = rows.map((row) => kept(row, () => caseRow(row, palette(colours))));
    return [kept([title, note], heading), ...lines];
  };

  byId("study").textContent = study.name;
  byId("tally").textContent = `${done.length} of ${count(cases.length, "case")} done`;
  tell("study-problem", study.problem);
  const next = open.find((row) => row.duration_s || !row.problem);
  byId("next-case").hidden = !next;
  byId("next-case").href = `#${next?.id}`;
  const facts = [rounds, open.length, done.length];
  fill(
    "advice",
    kept(facts, () => advice(study, open, done)),
  );
  byId("rounds").hidden = !rounds.length;
  byId("rounds").tBodies[0].replaceChildren(...rounds.map(roundRow));
  byId("legend").replaceChildren(
    ...colours.map(([label, colour]) => element("span", {}, swatch(colour), label)),
  );
  const order = rounds.length ? "those that would teach the model most come first" : "";
  fill("cases", [...group("To review", order, open), ...group("Done", "", done)]);
}

function fill(id, nodes) {
  const parent = byId(id);
  const focused = document.activeElement.closest(".case")?.hash;
  const wanted = new Set(nodes);
  for (const node of [...parent.children]) if (!wanted.has(node)) node.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
  if (focused) nodes.find((node) => node.hash === focused)?.focus({ preventScroll: true });
}

function advice({ rounds, config }, open, done) {
  const path = /^[\w/.:\\-]+$/.test(config) ? config : `'${config.replaceAll("'", "'\\''")}'`;
  const say = (title, text) => [
    element("h2", {}, title),
    element("p", {}, `${text} `, element("code", {}, `mmreswvl train ${path}`)),
  ];
  if (!rounds.length && !done.length) {
    return say(
      "Label your first cases",
      "Approve a few. A model then learns to label the rest with",
    );
  }
  if (!rounds.length)
    return say("There is no model yet", "When a few cases are done, train one with");
  if (!open.length) return say("Every case is done", "To teach the model all of them, run");
  return say(
    "Correct, approve, train again",
    "The model learns from what you approved when you run",
  );
}

function roundRow({ number, cases, held_out: held }) {
  const cells = [number, cases ? count(cases, "case") : "", "", "", "no score"];
  if (held) {
    const percent = (scores) => (scores ? `${scores.accuracy.toFixed(1)} %` : "");
    const how = element("span", {}, `${count(held.cases, "case")}, ${held.how}`);
    if (held.began_as_predictions) {
      const remark = `Labels of ${held.began_as_predictions} began as predictions, which may flatter the score`;
      how.append(element("small", {}, remark));
    }
    cells.splice(2, 3, percent(held.online), percent(held.offline), how);
  }
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

function caseRow(row, colourOf) {
  const pieces = row.duration_s ? ribbon(row.segments, row.duration_s, colourOf) : [];
  const line = element(
    "a",
    { className: "case", href: `#${row.id}` },
    element("span", { className: "name", title: row.name }, row.name),
    chip(row.state),
    element("div", { className: "ribbon" }, ...pieces),
    element(
      "span",
      { className: "faint" },
      row.duration_s ? clock(Math.round(row.duration_s)) : "",
    ),
    element("span", { className: "remark" }, ...remarks(row)),
  );
  if (row.problem) line.append(element("p", { className: "notice" }, row.problem));
  return line;
}

function remarks(row) {
  const isEarlier = row.state === "predicted" && row.earlier;
  if (row.progress != null) {
    const text = isEarlier
      ? "replacing earlier model's"
      : `predicting, ${Math.floor(100 * row.progress)} %`;
    return [element("progress", { value: row.progress }), text];
  }
  const notes = [];
  if (row.approval)
    notes.push(row.state === "draft" ? "changed since approval" : signature(row.approval));
  else if (row.state === "draft") notes.push("not yet approved");
  if (row.state === "labelled") notes.push("from your table");
  if (row.state === "predicted") notes.push(`${Math.round(100 * row.doubt)} % in doubt`);
  if (isEarlier) notes.push("earlier model");
  else if (row.due && row.state !== "draft") notes.push("waiting for the model");
  if (row.split === "test") notes.push("test case");
  return [notes.join(" · ")];
}
