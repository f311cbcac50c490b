// Asking before acting.

import { type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { createPortal } from "react-dom";

import { hasStatus } from "../api/http";
import { useAction } from "../live";
import { Failure } from "./layout";
import { submitting } from "./small";

interface QuestionProps {
  title: string;
  /** The text of the button that goes ahead. */
  confirmation: string;
  kind?: "primary" | "danger";
  /** False while there is nothing to confirm, as before a count has come. */
  isReady?: boolean;
  /** Gets the text of each named field. The dialog closes if it succeeds, or shows its error. */
  send: (fields: Record<string, string>) => Promise<unknown>;
  children?: ReactNode;
}

/** Open for as long as it is rendered. The focus then returns to where it was. */
export function Dialog(props: QuestionProps & { onClose: () => void }): JSX.Element {
  const { title, confirmation, kind = "primary", isReady = true, send, onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const action = useAction();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);

  const close = (): void => dialog.current?.close();
  const confirm = (fields: Record<string, string>): void => {
    if (isReady) action.run(() => send(fields).then(close));
  };
  return createPortal(
    // React would pass the submission on to a form around the button that opened this.
    <dialog
      ref={dialog}
      aria-labelledby={titleId}
      onClose={onClose}
      onSubmit={(event) => event.stopPropagation()}
    >
      <form className="stack" onSubmit={submitting(confirm)}>
        <h2 id={titleId}>{title}</h2>
        {children}
        <Failure error={action.error}>
          {hasStatus(action.error, 0) && "This may or may not have been carried out."}
        </Failure>
        <div className="buttons">
          <button type="button" onClick={close}>
            Back
          </button>
          <button className={kind} aria-busy={action.isBusy} aria-disabled={!isReady}>
            {confirmation}
          </button>
        </div>
      </form>
    </dialog>,
    document.body,
  );
}

/** A button for a dialog, "`label`…". The dialog exists only while it is open. */
export function Opener(props: {
  label: string;
  /** A button that has nothing left to do goes, but its open dialog stays. */
  isOffered?: boolean;
  children: (close: () => void) => ReactNode;
}): JSX.Element {
  const { label, isOffered = true, children } = props;
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      {isOffered && (
        <button type="button" aria-haspopup="dialog" onClick={() => setOpen(true)}>
          {label}…
        </button>
      )}
      {isOpen && children(() => setOpen(false))}
    </>
  );
}

/** For a dialog that keeps no state, and asks the server nothing first. */
export const DialogButton = (
  props: QuestionProps & { label: string; isOffered?: boolean },
): JSX.Element => <Opener {...props}>{(close) => <Dialog {...props} onClose={close} />}</Opener>;
