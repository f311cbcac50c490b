// The form that creates or edits a queue.

import { type InputHTMLAttributes, useId, useState } from "react";

import { editQueue, type QueueDefinition, type StatedAmount } from "../../api/queues";
import { useRights } from "../../api/rights";
import { Dialog, Opener } from "../../parts/dialog";
import { GPU } from "../../resources";
import { type Entry, EntryList } from "./entry-list";
import { type Tree, withAllBelow } from "./tree";

type FieldProps = InputHTMLAttributes<HTMLInputElement> & {
  label: string;
  onType: (text: string) => void;
};

/** It reports only what is typed, so a field that is left alone goes back as it came. */
const Field = ({ label, onType, ...attributes }: FieldProps): JSX.Element => (
  <label>
    <span>{label}</span>
    <input
      spellCheck={false}
      autoComplete="off"
      onChange={(event) => onType(event.target.value)}
      {...attributes}
    />
  </label>
);

const ListField = (props: {
  label: string;
  names?: string[];
  onType: (names: string[]) => void;
}) => (
  <Field
    label={props.label}
    defaultValue={props.names?.join(", ")}
    onType={(text) => props.onType(text.split(",").flatMap((name) => name.trim() || []))}
  />
);

const RESOURCE = { field: "resource", label: "Resource", hints: [GPU, "cpu", "memory"] } as const;
const AMOUNT: Entry<StatedAmount> = [
  RESOURCE,
  { field: "amount", label: "Amount" },
  { field: "pool", label: "Pool", placeholder: "all" },
];
const AMOUNT_LISTS = [
  ["guarantees", "Guarantee"],
  ["limits", "Limit"],
  ["userLimits", "User limit"],
] as const;

interface FormProps {
  tree: Tree;
  draft: QueueDefinition;
  isNew: boolean;
  change: (changes: Partial<QueueDefinition>) => void;
}

function QueueForm({ tree, draft, isNew, change }: FormProps): JSX.Element {
  const parentsId = useId();
  const { queue } = draft;
  const changeQueue = (changes: Partial<typeof queue>): void =>
    change({ queue: { ...queue, ...changes } });
  const itself = isNew ? undefined : tree.byName.get(queue.name);
  const below = new Set(withAllBelow(itself ? [itself] : []));
  return (
    <div className="queue-form">
      {isNew && (
        <Field label="Name" required onType={(name) => changeQueue({ name: name.trim() })} />
      )}
      <Field
        label="Parent"
        list={parentsId}
        placeholder="none"
        defaultValue={draft.parent}
        onType={(parent) => change({ parent })}
      />
      <datalist id={parentsId}>
        {[...tree.byName.values()].map(
          (branch) => !below.has(branch) && <option key={branch.name} value={branch.name} />,
        )}
      </datalist>
      <Field
        label="Priority factor; 2 halves its weight"
        inputMode="decimal"
        required
        defaultValue={queue.priorityFactor}
        onType={(text) => changeQueue({ priorityFactor: text.trim() })}
      />
      {isNew && (
        <>
          <ListField
            label="Owners; you, if there are none"
            onType={(userOwners) => changeQueue({ userOwners })}
          />
          <ListField label="Owning groups" onType={(groupOwners) => changeQueue({ groupOwners })} />
        </>
      )}
      {AMOUNT_LISTS.map(([list, noun]) => (
        <EntryList
          key={list}
          noun={noun}
          entry={AMOUNT}
          blank={{ resource: GPU, amount: "" }}
          rows={draft[list]}
          onChange={(rows) => change({ [list]: rows })}
        />
      ))}
      <EntryList
        noun="Budget"
        entry={[
          RESOURCE,
          { field: "hours", label: "Hours" },
          { field: "per", label: "Per", hints: ["day", "week", "month"], isClosed: true },
        ]}
        blank={{ resource: GPU, hours: "", per: "month" }}
        rows={draft.budgets}
        onChange={(budgets) => change({ budgets })}
      />
      <Field
        label="Default namespace"
        defaultValue={draft.defaultNamespace}
        onType={(text) => change({ defaultNamespace: text.trim() })}
      />
      <ListField
        label="Allowed namespaces"
        names={draft.allowedNamespaces}
        onType={(allowedNamespaces) => change({ allowedNamespaces })}
      />
      <ListField
        label="Allowed priority classes"
        names={draft.allowedClasses}
        onType={(allowedClasses) => change({ allowedClasses })}
      />
      <ListField
        label="Retry policies"
        names={queue.retryPolicies}
        onType={(retryPolicies) => changeQueue({ retryPolicies })}
      />
      <label>
        <input
          type="checkbox"
          defaultChecked={draft.shareByUser}
          onChange={(event) => change({ shareByUser: event.target.checked })}
        />
        Users take turns
      </label>
      <small>
        Separate names with commas. {!isNew && "All that you do not change here stays as it is."}
      </small>
    </div>
  );
}

interface EditorProps {
  tree: Tree;
  /** The queue to edit. Without it, one is created. */
  definition?: QueueDefinition;
  /** For a new queue. */
  parent?: string;
  onSaved: (name: string) => void;
}

function EditorDialog(props: EditorProps & { onClose: () => void }): JSX.Element {
  const { tree, parent, onSaved, onClose } = props;
  // It stays as it was when the form opened, so that the server can tell whose change is whose.
  const [before] = useState(props.definition);
  const [draft, setDraft] = useState(before ?? { queue: { name: "", priorityFactor: 1 }, parent });
  return (
    <Dialog
      title={before ? `Edit queue ${before.queue.name}` : "New queue"}
      confirmation={before ? "Save" : "Create the queue"}
      send={() => editQueue(before, draft).then(() => onSaved(draft.queue.name))}
      onClose={onClose}
    >
      <QueueForm
        tree={tree}
        draft={draft}
        isNew={!before}
        change={(changes) => setDraft({ ...draft, ...changes })}
      />
    </Dialog>
  );
}

export const QueueEditor = ({ label, ...editor }: EditorProps & { label: string }): JSX.Element => (
  <Opener label={label} isOffered={useRights().has("create_queue")}>
    {(close) => <EditorDialog {...editor} onClose={close} />}
  </Opener>
);
