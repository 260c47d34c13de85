// The graph as arrows from administrators to subordinates. The list beside it says the same in words.

import { Bot, User } from "lucide-preact";
import { handleOf, isMine, myAddress } from "../state/addresses.ts";
import { excerpt, plural } from "../text/plain.ts";
import { arrange, type Place, type Relationship } from "./graph.ts";

const MAX_ARROWS = 60;
const BOX = { width: 148, height: 46 };
const STEP = { x: BOX.width + 44, y: BOX.height + 20 };
const MARGIN = 28;

const corner = ({ column, row }: Place) => ({ x: MARGIN / 2 + column * STEP.x, y: MARGIN / 2 + row * STEP.y });

/** An arrow that does not lead rightwards bends around the boxes. */
function curve(from: Place, to: Place, shift: number) {
  const [a, b] = [corner(from), corner(to)];
  const [right, y1, y2] = [a.x + BOX.width, a.y + BOX.height / 2 + shift, b.y + BOX.height / 2 + shift];
  if (to.column > from.column) return `M${right},${y1} C${right + 32},${y1} ${b.x - 32},${y2} ${b.x - 2},${y2}`;
  if (to.column === from.column) return `M${right},${y1} C${right + 40},${y1} ${right + 40},${y2} ${right + 2},${y2}`;
  const back = b.x + BOX.width;
  return `M${a.x},${y1 + 14} C${a.x - 32},${y1 + 14} ${back + 32},${y2 + 14} ${back + 2},${y2 + 14}`;
}

export function Picture({ relationships, lit }: { relationships: Relationship[]; lit: string }) {
  const drawn = relationships.slice(0, MAX_ARROWS);
  const { places, columns, rows } = arrange(drawn.map((r) => ({ from: r.administrator.address, to: r.subordinate.address })));
  const names = new Map(drawn.flatMap((r) => [r.administrator, r.subordinate]).map(({ address, name }) => [address, name]));
  const [width, height] = [(columns - 1) * STEP.x + BOX.width + MARGIN * 1.5, (rows - 1) * STEP.y + BOX.height + MARGIN];
  return (
    <figure class="graph">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        width={width}
        role="img"
        aria-label={`${plural(drawn.length, "relationship")}, as in the list`}
      >
        <marker
          id="arrowhead"
          viewBox="0 0 8 8"
          refX="7"
          refY="4"
          markerWidth="9"
          markerHeight="9"
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M0,0 L8,4 L0,8 z" fill="context-stroke" />
        </marker>
        {drawn.map(({ relationship_id: id, administrator, subordinate, state, renews }) => {
          const [from, to] = [places.get(administrator.address), places.get(subordinate.address)];
          const d = from && to && curve(from, to, renews && state === "proposed" ? -12 : 0);
          return <path key={id} class={`arrow ${state} ${id === lit ? "lit" : ""}`} d={d} marker-end="url(#arrowhead)" />;
        })}
        {[...places].map(([address, place]) => {
          const { x, y } = corner(place);
          const Icon = address.includes("/") ? Bot : User;
          return (
            <g key={address} class={`member ${isMine(address) ? "mine" : ""}`} transform={`translate(${x} ${y})`}>
              <title>{handleOf(address)}</title>
              <rect {...BOX} rx="10" />
              <Icon x="11" y="14" size={18} />
              <text x="38" y="20">
                {address === myAddress() ? "You" : excerpt(names.get(address) ?? "", 13)}
              </text>
              <text x="38" y="36" class="handle">
                {excerpt(handleOf(address), 17)}
              </text>
            </g>
          );
        })}
      </svg>
      <figcaption class="hint">
        An arrow points to who takes tasks. A dashed one is only proposed.
        {drawn.length < relationships.length && ` Only the first ${MAX_ARROWS} are drawn.`}
      </figcaption>
    </figure>
  );
}
