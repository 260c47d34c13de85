import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { Button } from "./button.tsx";
import { useAction } from "./hooks.ts";
import { Alert } from "./states.tsx";

/** Labels the one input, select or textarea inside it. */
export function Field({ label, hint, children }: { label: string; hint?: ComponentChildren; children: ComponentChildren }) {
  return (
    <div class="field">
      {/* biome-ignore lint/a11y/noLabelWithoutControl: the control is the child */}
      <label>
        <span class="field-label">{label}</span>
        {children}
      </label>
      {hint && <p class="hint">{hint}</p>}
    </div>
  );
}

/** Narrows the list under it as one types. */
export function SearchBox({ label, onSearch }: { label: string; onSearch: (text: string) => void }) {
  const search = (text: string) => onSearch(text.trim().replace(/^@/, ""));
  return (
    <input type="search" aria-label={label} placeholder={label} maxLength={200} onInput={(event) => search(event.currentTarget.value)} />
  );
}

type ChoicesProps<T> = {
  label: string;
  value: T;
  options: { value: T; label: string; hint?: string }[];
  onChange: (value: T) => void;
};

/** A group of radio buttons. */
export function Choices<T extends string>({ label, value, options, onChange }: ChoicesProps<T>) {
  const name = useId();
  return (
    <fieldset class="choices">
      <legend class="field-label">{label}</legend>
      {options.map((option) => (
        <label key={option.value} class="choice">
          <input type="radio" name={name} checked={option.value === value} onChange={() => onChange(option.value)} />
          <span>
            {option.label}
            {option.hint && <span class="hint">{option.hint}</span>}
          </span>
        </label>
      ))}
    </fieldset>
  );
}

/** A checkbox, whose field is empty unless it is ticked. */
export function Check({ name, checked, children }: { name: string; checked?: boolean; children: ComponentChildren }) {
  return (
    <label class="choice">
      <input type="checkbox" name={name} defaultChecked={checked} />
      <span>{children}</span>
    </label>
  );
}

/** Gives the text of a named control. */
export type Fields = (name: string) => string;

type FormProps = {
  submitLabel: string;
  /** If it throws, the form says why and keeps what was typed. */
  onSubmit: (field: Fields) => Promise<unknown>;
  onCancel?: () => void;
  danger?: boolean;
  children?: ComponentChildren;
};

export function Form({ submitLabel, onSubmit, onCancel, danger, children }: FormProps) {
  const { run, busy, error } = useAction(onSubmit);
  return (
    <form
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        void run((name) => String(data.get(name) ?? "").trim());
      }}
    >
      {children}
      <Alert>{error}</Alert>
      <div class="form-actions">
        {onCancel && <Button onClick={onCancel}>Cancel</Button>}
        <Button type="submit" variant={danger ? "danger" : "primary"} busy={busy}>
          {submitLabel}
        </Button>
      </div>
    </form>
  );
}

const MAX_WRAPPED_WORD = 2000;

/** A textarea's class. Wrapping a word whose letters join takes quadratic time, so a very long one scrolls sideways instead. */
export const wrappingOf = (text: string) => (text.split(/[ \n]/).some((word) => word.length > MAX_WRAPPED_WORD) ? "whole-words" : "");
