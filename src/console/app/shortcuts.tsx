import { useEffect } from "preact/hooks";
import { useApp } from "./context.js";
import { go } from "./route.js";
import { Figures } from "./ui/controls.js";

interface Shortcut {
  key: string;
  does: string;
  needsServer?: true;
  run?(event: KeyboardEvent): void;
}

const focus = (selector: string) => document.querySelector<HTMLElement>(selector)?.focus();

/** A list hears keys only while it has the focus, which it takes on moving to a row. */
function passToList({ key }: KeyboardEvent): void {
  document.querySelector(".list")?.dispatchEvent(new KeyboardEvent("keydown", { key }));
}

// No key approves a call: that takes a button.
const SHORTCUTS: Shortcut[] = [
  { key: "s", does: "Sessions", needsServer: true, run: () => go({ view: "sessions" }) },
  { key: "i", does: "Inbox", needsServer: true, run: () => go({ view: "inbox" }) },
  { key: "n", does: "New session", needsServer: true, run: () => go({ view: "new" }) },
  { key: "m", does: "Write a message", needsServer: true, run: () => focus(".composer textarea") },
  { key: "d", does: "Go to the decision", run: () => focus(".dock") },
  { key: "/", does: "Search", run: () => focus("[type=search]") },
  { key: "j", does: "Next row, as does ↓", run: passToList },
  { key: "k", does: "Previous row, as does ↑", run: passToList },
  { key: "Enter", does: "Open the row" },
  { key: "Esc", does: "Leave a field" },
  { key: "?", does: "This list", run: () => document.getElementById("shortcuts")?.togglePopover() },
];

export const isTyping = ({ target }: KeyboardEvent) => (target as Element).matches("input, textarea, select");

/** The keys that work everywhere, and the list of them. */
export function Shortcuts() {
  const { isLive } = useApp().source;
  const shortcuts = SHORTCUTS.filter(({ needsServer }) => isLive || !needsServer);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      if (isTyping(event)) return void (event.key === "Escape" && (event.target as HTMLElement).blur());
      const run = shortcuts.find(({ key }) => key === event.key)?.run;
      if (run) event.preventDefault();
      run?.(event);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <div id="shortcuts" class="dialog" popover="auto">
      <h2>Keyboard shortcuts</h2>
      <Figures of={Object.fromEntries(shortcuts.map(({ key, does }) => [does, <kbd key={key}>{key}</kbd>]))} />
    </div>
  );
}
