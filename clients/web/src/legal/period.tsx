import type { Schemas } from "../api/types.ts";
import { DAY_MS } from "../durations.ts";
import { formatDateTime } from "../text/plain.ts";
import { Field, type Fields } from "../ui/form.tsx";

export const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function PeriodFields() {
  return (
    <div class="side-by-side">
      <Field label="From (optional)">
        <input type="date" name="from" />
      </Field>
      <Field label="Through (optional)">
        <input type="date" name="through" />
      </Field>
    </div>
  );
}

const QUARTER_HOUR_MS = 900_000;

/** When a day starts in a zone. Some days have no midnight, so it looks for the first quarter of an hour that has the date. */
function startOf(utcMidnight: number, timeZone: string) {
  const day = new Intl.DateTimeFormat("en", { timeZone, day: "numeric" });
  let time = utcMidnight - DAY_MS;
  while (time < utcMidnight + DAY_MS && Number(day.format(time)) !== new Date(utcMidnight).getUTCDate()) time += QUARTER_HOUR_MS;
  return new Date(time).toISOString();
}

/** Reads the fields. The last day counts in full. */
export function periodOf(field: Fields, zone: string) {
  const [from, through] = [field("from"), field("through")];
  return {
    from: from ? startOf(Date.parse(from), zone) : undefined,
    until: through ? startOf(Date.parse(through) + DAY_MS, zone) : undefined,
  };
}

export const periodText = ({ from, until }: Pick<Schemas["Hold"], "from" | "until">) =>
  [from && `From ${formatDateTime(from)}`, until && `Before ${formatDateTime(until)}`].filter(Boolean).join(" · ") || "All dates";
