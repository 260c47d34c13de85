// The fields of an answer that a JSON Schema describes. The server checks it, and says what does not fit.

import { visibleText } from "../text/plain.ts";
import { Field, type Fields } from "../ui/form.tsx";
import { exactly, objectIn, SchemaDetails } from "./json.tsx";

type Property = { type?: string; title?: string; description?: string; enum?: unknown[] };
export type Schema = { properties?: Record<string, Property>; required?: string[] };

const COMPOSITE = ["allOf", "anyOf", "oneOf", "if", "$ref", "patternProperties", "minProperties", "dependentSchemas", "dependencies"];

const choicesOf = (property: Property) => property.enum ?? (property.type === "boolean" ? [true, false] : undefined);
const shown = (choice: unknown) =>
  typeof choice === "boolean" ? (choice ? "Yes" : "No") : visibleText(typeof choice === "string" ? choice : JSON.stringify(choice));

/** A flat schema has a field for each property. Any other is answered in JSON. */
function propertiesOf(schema: Schema) {
  const properties = Object.entries(schema.properties ?? {});
  const flat =
    properties.every(([, property]) => choicesOf(property) || ["string", "number", "integer"].includes(property.type ?? "")) &&
    (schema.required ?? []).every((name) => properties.some(([other]) => other === name)) &&
    !COMPOSITE.some((keyword) => keyword in schema);
  return flat && properties.length ? properties : undefined;
}

export function AnswerFields({ schema }: { schema: Schema }) {
  const fields = propertiesOf(schema)?.map(([name, property], index) => {
    const { type, title = name, description = "" } = property;
    const control = { name: `answer-${index}`, required: schema.required?.includes(name) };
    const choices = choicesOf(property);
    return (
      <Field key={name} label={visibleText(title) + (control.required ? "" : " (optional)")} hint={visibleText(description)}>
        {choices ? (
          <select {...control}>
            <option value="">Choose</option>
            {choices.map((choice, place) => (
              <option key={place} value={place}>
                {shown(choice)}
              </option>
            ))}
          </select>
        ) : type === "string" ? (
          <input {...control} dir="auto" autoComplete="off" />
        ) : (
          <input {...control} type="number" step="any" />
        )}
      </Field>
    );
  });
  return (
    <>
      {fields ?? (
        <Field label="Answer, as JSON">
          <textarea name="answer" class="task-json" rows={5} spellcheck={false} required />
        </Field>
      )}
      <SchemaDetails of={schema} open={!fields} />
    </>
  );
}

export function answerIn(schema: Schema, field: Fields) {
  const entries = propertiesOf(schema)?.flatMap(([name, property], index) => {
    const [text, choices] = [field(`answer-${index}`), choicesOf(property)];
    if (!text) return [];
    return [[name, choices ? choices[Number(text)] : property.type === "string" ? text.toWellFormed() : exactly(name, Number(text))]];
  });
  return entries ? Object.fromEntries(entries) : objectIn("the answer", field("answer"));
}
