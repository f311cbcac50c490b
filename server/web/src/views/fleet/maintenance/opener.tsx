import { type ReactNode, useState } from "react";

/** A button for a dialog that asks the server something, and so must not exist until it is open. */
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
