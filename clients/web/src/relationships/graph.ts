// The relationships that someone has, and where each end of them goes in a picture.

import type { Schemas } from "../api/types.ts";

export type Relationship = Schemas["Relationship"];

export const isOpen = ({ state }: Relationship) => state === "proposed" || state === "active";

export type Place = { column: number; row: number };

/** Puts everyone one column to the right of the nearest one whom they answer to. In a circle, the first that is met leads. */
export function arrange(edges: { from: string; to: string }[]) {
  const below = (who: string) => edges.filter(({ from }) => from === who).map(({ to }) => to);
  const answering = new Set(edges.map(({ to }) => to));
  const places = new Map<string, Place>();
  const heights: number[] = [];
  const place = (who: string, column: number) => {
    const row = heights[column] ?? 0;
    heights[column] = row + 1;
    places.set(who, { column, row });
  };
  const leaders = [...new Set(edges.map(({ from }) => from))].sort();
  for (const starts of [leaders.filter((who) => !answering.has(who)), ...leaders.map((who) => [who])]) {
    let level = starts.filter((who) => !places.has(who));
    for (let column = 0; level.length; column++) {
      for (const who of level) place(who, column);
      level = [...new Set(level.flatMap(below))].filter((who) => !places.has(who));
    }
  }
  const rows = Math.max(0, ...heights);
  for (const at of places.values()) at.row += (rows - (heights[at.column] ?? 0)) / 2;
  return { places, columns: heights.length, rows };
}
