// A stroke is { dots, wander, depths }: a smooth line through its dots, plus the wander of the fold that it was.

const PLACES_BETWEEN_DOTS = 12;

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const rounded = (value) => Math.round(value * 100) / 100;

// Monotone cubics (Fritsch and Butland, 1984), in x and in y, so the line never swings out past its dots.
export function lineThrough(dots) {
  const spans = dots.slice(1).map((dot, i) => Math.max(distance(dot, dots[i]), 1e-6));
  const slope = (i, axis) => (dots[i + 1][axis] - dots[i][axis]) / spans[i];
  const tangent = (i, axis) => {
    const before = slope(Math.max(i - 1, 0), axis), after = slope(Math.min(i, spans.length - 1), axis);
    return before * after > 0 ? (2 * before * after) / (before + after) : 0;
  };
  const place = (i, t) => [0, 1].map((axis) => {
    const ends = dots[i][axis] + (dots[i + 1][axis] - dots[i][axis]) * t * t * (3 - 2 * t);
    return ends + spans[i] * t * (1 - t) * ((1 - t) * tangent(i, axis) - t * tangent(i + 1, axis));
  });
  const between = (_, i) => Array.from({ length: PLACES_BETWEEN_DOTS }, (_, step) => place(i, step / PLACES_BETWEEN_DOTS));
  return [...spans.flatMap(between), dots.at(-1)];
}

export function pathOf({ dots, wander }) {
  return lineThrough(dots).map((place, i) => place.map((value, axis) => rounded(value + (wander?.[i][axis] ?? 0))));
}

// From the server's path of a seed's crease.
export function strokeAlong({ path, depths }) {
  const dots = path.filter((_, i) => i % PLACES_BETWEEN_DOTS === 0);
  const wander = lineThrough(dots).map((place, i) => place.map((value, axis) => rounded(path[i][axis] - value)));
  return { dots, wander, depths };
}

export function distanceToPath(path, point) {
  return Math.min(...path.slice(1).map((end, i) => {
    const start = path[i], step = [end[0] - start[0], end[1] - start[1]];
    const along = ((point[0] - start[0]) * step[0] + (point[1] - start[1]) * step[1]) / (distance(start, end) ** 2 || 1);
    return distance(point, start.map((value, axis) => value + step[axis] * Math.min(Math.max(along, 0), 1)));
  }));
}
