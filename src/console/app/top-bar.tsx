import { Inbox, Keyboard, MessagesSquare, Moon, Plus, Sun } from "lucide-preact";
import { useApp } from "./context.js";
import { hrefOf, route } from "./route.js";
import { isDark, toggleTheme } from "./theme.js";
import { IconButton } from "./ui/controls.js";
import { fullTime } from "./ui/format.js";

export function TopBar() {
  const { setup, inbox } = useApp();
  const { view } = route.value;
  const pending = inbox.page.value;
  return (
    <header class="top-bar bar">
      <span class="brand bar">
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <rect width="24" height="24" rx="6" />
          <path d="M9 5v10a4 4 0 1 0 4-4H9" />
        </svg>
        <span>Belay</span>
      </span>
      {setup.file ? (
        <span class="muted one-line">Read-only, as of {fullTime(setup.file.madeAt)}</span>
      ) : (
        <nav aria-label="Views">
          <a class="bar" href={hrefOf({ view: "sessions" })} aria-current={view === "sessions" ? "page" : undefined}>
            <MessagesSquare class="wide-only" /> Sessions
          </a>
          <a class="bar" href={hrefOf({ view: "inbox" })} aria-current={view === "inbox" ? "page" : undefined}>
            <Inbox class="wide-only" /> Inbox
            {pending?.items[0] && <span class="count">{`${pending.items.length}${pending.cursor ? "+" : ""}`}</span>}
          </a>
        </nav>
      )}
      <span class="spacer" />
      <IconButton
        icon={Keyboard}
        label="Keyboard shortcuts"
        title="Keyboard shortcuts (?)"
        class="icon wide-only"
        popovertarget="shortcuts"
      />
      <IconButton icon={isDark.value ? Sun : Moon} label="Switch theme" title="Switch theme" onClick={toggleTheme} />
      {!setup.file && (
        <a class="button" href={hrefOf({ view: "new" })} aria-label="New session">
          <Plus /> <span class="wide-only">New session</span>
        </a>
      )}
    </header>
  );
}
