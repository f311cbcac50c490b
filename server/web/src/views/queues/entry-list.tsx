// A part of a form: rows of a few fields, which can be added and removed.

import { useId, useRef } from "react";

interface EntryField<Row> {
  field: keyof Row & string;
  label: string;
  /** It may be left empty only if this says what that means. */
  placeholder?: string;
  hints?: readonly string[];
  /** Only the hints are allowed. */
  isClosed?: boolean;
}

export type Entry<Row> = EntryField<Row>[];

interface EntryListProps<Row> {
  noun: string;
  entry: Entry<Row>;
  blank: Row;
  rows?: Row[];
  onChange: (rows: Row[]) => void;
}

export function EntryList<Row>(props: EntryListProps<Row>): JSX.Element {
  const { noun, entry, blank, rows = [], onChange } = props;
  const id = useId();
  const addButton = useRef<HTMLButtonElement>(null);
  const remove = (row: Row): void => {
    addButton.current?.focus();
    onChange(rows.filter((it) => it !== row));
  };
  const control = (row: Row, index: number, of: EntryField<Row>): JSX.Element => {
    const shared = {
      "aria-label": `${noun} ${index + 1}: ${of.label}`,
      value: (row[of.field] ?? "") as string,
      onChange: ({ target }: { target: { value: string } }) =>
        onChange(rows.map((it) => (it === row ? { ...row, [of.field]: target.value.trim() } : it))),
    };
    return of.isClosed ? (
      <select {...shared}>
        {of.hints?.map((hint) => (
          <option key={hint}>{hint}</option>
        ))}
      </select>
    ) : (
      <input
        list={of.hints && id + of.field}
        placeholder={of.placeholder}
        required={!of.placeholder}
        spellCheck={false}
        {...shared}
      />
    );
  };
  return (
    <fieldset className="entries">
      <legend>{noun}s</legend>
      {rows.map((row, index) => (
        <div key={index}>
          {entry.map((of) => (
            <label key={of.field}>
              <span>{of.label}</span>
              {control(row, index, of)}
            </label>
          ))}
          <button
            type="button"
            aria-label={`Remove ${noun.toLowerCase()} ${index + 1}`}
            onClick={() => remove(row)}
          >
            ×
          </button>
        </div>
      ))}
      <button ref={addButton} type="button" onClick={() => onChange([...rows, { ...blank }])}>
        Add a {noun.toLowerCase()}
      </button>
      {entry.map(({ field, hints }) => (
        <datalist key={field} id={id + field}>
          {hints?.map((hint) => (
            <option key={hint} value={hint} />
          ))}
        </datalist>
      ))}
    </fieldset>
  );
}
