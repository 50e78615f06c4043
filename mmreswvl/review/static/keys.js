// Which action of the editor each key asks for.

const PLAIN = {
  " ": ["play"],
  f: ["changeSpeed", 1],
  ArrowLeft: ["back"],
  ArrowRight: ["forward"],
  PageUp: ["skip", -60],
  PageDown: ["skip", 60],
  Home: ["skip", -Infinity],
  End: ["skip", Infinity],
  ArrowUp: ["previousBoundary"],
  ArrowDown: ["nextBoundary"],
  p: ["previousMark"],
  n: ["nextMark"],
  "+": ["zoomIn"],
  "=": ["zoomIn"],
  "-": ["zoomOut"],
  o: ["start", -1],
  r: ["chooseLabel"],
  Delete: ["relabel", null],
  Backspace: ["relabel", null],
  b: ["bringBoundary"],
  ",": ["nudge", -1],
  ".": ["nudge", 1],
  s: ["split"],
  m: ["mergeBack"],
  z: ["undo"],
  a: ["approve"],
  "?": ["help"],
  Escape: ["leave"],
};
const SHIFTED = {
  f: ["changeSpeed", -1],
  ArrowLeft: ["skip", -10],
  ArrowRight: ["skip", 10],
  n: ["previousMark"],
  o: ["relabel", -1],
  m: ["mergeOn"],
  z: ["redo"],
};

/** The key that starts the phase with this index, if it has one. */
export function keyOf(index) {
  return index < 10 ? String((index + 1) % 10) : "";
}

/** [action, argument], or nothing. A phase is given by its index; -1 is "out of body". */
export function actionOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return undefined;
  if (key === " " && event.target.closest("button")) return undefined;
  // By the key's place, since Shift changes its sign, and French keyboards have no plain digits.
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
  if (digit) return [event.shiftKey ? "relabel" : "start", (Number(digit) + 9) % 10];
  return (event.shiftKey && SHIFTED[key]) || PLAIN[key];
}
