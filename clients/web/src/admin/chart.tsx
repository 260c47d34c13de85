import { useState } from "preact/hooks";

interface Point {
  time: string;
  value: number;
}

interface ChartProps {
  title: string;
  unit?: string;
  points: Point[];
}

const number = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** The least of 1, 2, 5, 10, 20… that is not below the peak. */
function ceiling(peak: number) {
  const scale = 10 ** Math.floor(Math.log10(Math.max(1, peak)));
  return scale * ([1, 2, 5].find((step) => step * scale >= peak) ?? 10);
}

/** An area chart of two or more evenly spaced points. It reads out the last, or the one under the pointer. */
export function Chart({ title, unit = "", points }: ChartProps) {
  const [pointedAt, point] = useState<number>();
  const last = points.length - 1;
  const peak = Math.max(...points.map(({ value }) => value));
  const top = ceiling(peak);
  const line = points.map(({ value }, index) => `${index},${top - value}`).join(" ");
  const amount = (value = 0) => `${number.format(value)} ${unit}`.trim();
  const timeOf = (index: number) => clock.format(new Date(points[index]?.time ?? 0));
  return (
    <figure class="card chart">
      <figcaption>
        <span class="hint">{pointedAt === undefined ? title : `${title}, at ${timeOf(pointedAt)}`}</span>
        <strong>{amount(points[pointedAt ?? last]?.value)}</strong>
      </figcaption>
      <span class="hint chart-top">{amount(top)}</span>
      <svg
        role="img"
        aria-label={`${title}: at most ${amount(peak)}`}
        viewBox={`0 0 ${last} ${top}`}
        preserveAspectRatio="none"
        onPointerMove={({ clientX, currentTarget }) => {
          const { left, width } = currentTarget.getBoundingClientRect();
          point(Math.max(0, Math.min(last, Math.round(((clientX - left) / width) * last))));
        }}
        onPointerLeave={() => point(undefined)}
      >
        <polygon points={`0,${top} ${line} ${last},${top}`} />
        <polyline points={line} />
        {pointedAt !== undefined && <line x1={pointedAt} x2={pointedAt} y1={0} y2={top} />}
      </svg>
      <div class="hint chart-times">
        <span>{timeOf(0)}</span>
        <span>{timeOf(last)}</span>
      </div>
    </figure>
  );
}
