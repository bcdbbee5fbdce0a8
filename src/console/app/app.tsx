import { useEffect, useErrorBoundary } from "preact/hooks";
import { useApp } from "./context.js";
import { InboxView } from "./lists/inbox-view.js";
import { SessionsView } from "./lists/sessions-view.js";
import { type Route, route } from "./route.js";
import { NewSession } from "./session/new-session.js";
import { SessionView } from "./session/session-view.js";
import { Shortcuts } from "./shortcuts.js";
import { connection } from "./source/server-source.js";
import { TopBar } from "./top-bar.js";
import { Failure } from "./ui/states.js";

export function App() {
  const { setup } = useApp();
  const [error, retry] = useErrorBoundary();
  useEffect(retry, [route.value]);
  return (
    <>
      <TopBar />
      {connection.value === "offline" ? (
        <p class="notice bad" role="alert">
          The server cannot be reached, so what you see may be out of date. Reconnecting…
        </p>
      ) : (
        setup.notice && <p class="notice">{setup.notice}</p>
      )}
      <main>{error ? <Failure title="This view could not be drawn" error={error} /> : <View {...route.value} />}</main>
      <Shortcuts />
    </>
  );
}

function View({ view, sessionId }: Route) {
  const { file } = useApp().setup;
  if (file) return <SessionView sessionId={file.sessionId} />;
  if (view === "inbox") return <InboxView />;
  if (view === "new") return <NewSession />;
  return sessionId === undefined ? <SessionsView /> : <SessionView key={sessionId} sessionId={sessionId} />;
}
