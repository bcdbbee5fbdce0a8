import type { ComponentChildren } from "preact";
import type { Json } from "../../../core/ports/index.js";
import type { Action } from "../source/source.js";
import { Problem } from "../ui/states.js";
import { useSession } from "./context.js";
import { useAction } from "./use-action.js";

interface Props {
  /** What submitting does. It may throw to say what is wrong with the input. */
  action(): Action;
  buttons: ComponentChildren;
  children: ComponentChildren;
}

/** What every form of the dock has: what is decided on, why sending failed, and the buttons. A file has no buttons. */
export function DecisionForm({ action, buttons, children }: Props) {
  const { act, isLive } = useSession();
  const { isBusy, problem, run } = useAction();
  const submit = (event: Event) => {
    event.preventDefault();
    void run(() => act(action()));
  };
  return (
    <form onSubmit={submit} onClickCapture={ignoreSecondClick}>
      <div class="dock-body">{children}</div>
      <Problem>{problem}</Problem>
      {isLive && (
        <fieldset class="bar" disabled={isBusy}>
          {buttons}
        </fieldset>
      )}
    </form>
  );
}

/** The first click of a double click may have put a button that confirms under the pointer. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1 && (event.target as Element).closest("[type=submit]")) event.preventDefault();
}

/** JSON that a person typed. `what` names the field. */
export function parseTyped(text: string, what: string, example = '25, true or "text"'): Json {
  const exact = (_name: string, value: unknown) => {
    if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    throw new Error("A number this large would be rounded, so put it in quotes.");
  };
  try {
    return JSON.parse(text, exact);
  } catch (cause) {
    throw new Error(`${what} must be JSON, such as ${example}. ${(cause as Error).message}`, { cause });
  }
}

/** For a field that appears in answer to a click. */
export const takeFocus = (element: HTMLElement | null) => element?.focus();
