// Edits. Segments are [label, start, end], and cover the recording; a gap has the label null.
// No function changes its input, so undoing only takes an earlier list.

/** Cover 0 to `duration`. A gap too short to see goes to the segment before it. */
export function covering(labelled, duration, step) {
  const segments = [];
  for (const [label, start, end] of [...labelled, [null, duration, duration]]) {
    const reached = segments.at(-1)?.[2] ?? 0;
    const from = clamp(start, reached, duration);
    if (segments.length && from - reached < step / 2) segments.at(-1)[2] = from;
    else if (from > reached) segments.push([null, reached, from]);
    if (from < Math.min(end, duration)) segments.push([label, from, Math.min(end, duration)]);
  }
  return segments;
}

export function indexAt(segments, time) {
  return segments.findLastIndex(([, start]) => start <= time + 1e-6);
}

/** The index of the segment whose start is the nearest boundary; 0 if there is none. */
export function nearestBoundary(segments, time) {
  const distances = segments.map(([, start], index) => (index ? Math.abs(start - time) : Infinity));
  return distances.indexOf(Math.min(...distances));
}

export function split(segments, time) {
  const index = indexAt(segments, time);
  const [label, start, end] = segments[index];
  if (time - start < 1e-6) return segments;
  return segments.toSpliced(index, 1, [label, start, time], [label, time, end]);
}

/** Give a segment a label. It becomes one with neighbours that have it too. */
export function relabel(segments, index, label) {
  const first = segments[index - 1]?.[0] === label ? index - 1 : index;
  const last = segments[index + 1]?.[0] === label ? index + 1 : index;
  return segments.toSpliced(first, last - first + 1, [
    label,
    segments[first][1],
    segments[last][2],
  ]);
}

/** Merge a segment into the one before (-1) or after (1). */
export function merge(segments, index, direction) {
  const neighbour = segments[index + direction];
  return neighbour ? relabel(segments, index, neighbour[0]) : segments;
}

/** Move a segment's start. A segment that has no time left is gone. */
export function moveBoundary(segments, index, time) {
  if (!index) return segments;
  const [[before, start], [after, , end]] = [segments[index - 1], segments[index]];
  if (time <= start) return merge(segments, index - 1, 1);
  if (time >= end) return merge(segments, index, -1);
  return segments.toSpliced(index - 1, 2, [before, start, time], [after, time, end]);
}

/** Let a label start at a time, and last to the end of the segment there. */
export function startAt(segments, time, label) {
  const index = indexAt(segments, time);
  if (segments[index][0] === label) return moveBoundary(segments, index, time);
  const halves = split(segments, time);
  return relabel(halves, indexAt(halves, time), label);
}

export function secondsOf(segments, label) {
  return segments.reduce(
    (sum, [other, start, end]) => sum + (other === label ? end - start : 0),
    0,
  );
}
