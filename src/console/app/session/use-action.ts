import { useState } from "preact/hooks";
import type { SourceError } from "../source/source.js";

const TOO_LATE = ["approval_not_pending", "id_conflict", "wait_not_open", "call_not_uncertain"];

/** Runs what a button starts, and keeps whether that is under way and why it failed. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; problem?: string }>({});
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (state.isBusy) return;
    setState({ isBusy: true });
    try {
      await work();
      setState({});
    } catch (error) {
      setState({ problem: explain(error as SourceError) });
    }
  }
  return { ...state, run };
}

function explain({ code, message }: SourceError): string {
  if (code === "offline") return `${message} This may not have been stored, and it is safe to send again.`;
  return TOO_LATE.includes(code) ? `Someone may have answered first. ${message}` : message;
}

/** An id that makes an action safe to send again. `crypto.randomUUID` is missing from a page served over plain HTTP. */
export const randomId = (bytes = 12) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");
