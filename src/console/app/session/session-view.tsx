import { MessageSquareDashed } from "lucide-preact";
import { useEffect, useMemo } from "preact/hooks";
import { useApp } from "../context.js";
import { placeOf } from "../model/place.js";
import type { SessionModel } from "../model/session-model.js";
import { hrefOf, route } from "../route.js";
import { SessionFeed } from "../source/session-feed.js";
import type { Action } from "../source/source.js";
import { Empty, Failure, Loading, Stale } from "../ui/states.js";
import { Tabs } from "../ui/tabs.js";
import { useTitle } from "../ui/use-title.js";
import { Banner } from "./banner.js";
import { BranchesPane } from "./branches-pane.js";
import { LaneComposer } from "./composer.js";
import { changed, isSplit, SessionContext } from "./context.js";
import { Conversation } from "./conversation.js";
import { DetailsPane } from "./details-pane.js";
import { Dock } from "./dock.js";
import { Header } from "./header.js";
import { TimelinePane } from "./timeline-pane.js";

const PANES = {
  timeline: { name: "Timeline", Pane: TimelinePane },
  branches: { name: "Branches", Pane: BranchesPane },
  details: { name: "Details", Pane: DetailsPane },
};

/** One session, kept up to date. */
export function SessionView({ sessionId }: { sessionId: string }) {
  const { source } = useApp();
  const feed = useMemo(() => new SessionFeed(source, sessionId), [sessionId]);
  useEffect(() => feed.follow(), [feed]);
  const [state, error] = [feed.state.value, feed.error.value];
  useTitle((state.phase === "ready" && state.model.name) || sessionId);
  if (state.phase === "ready") return <Panes feed={feed} state={state} />;
  if (error) return <Failure title="The session could not be loaded" error={error} />;
  if (state.phase === "loading") return <Loading what="the session" fraction={state.fraction} />;
  return (
    <Empty icon={MessageSquareDashed} title="There is no such session">
      <p>{`“${sessionId}” has not been started, or has been deleted.`}</p>
      <a class="button" href={hrefOf({ view: "new", sessionId })}>
        Start it
      </a>
    </Empty>
  );
}

function Panes({ feed, state }: { feed: SessionFeed; state: { model: SessionModel } }) {
  const { source, inbox } = useApp();
  const { lane, at, tab } = route.value;
  const session = useMemo(() => {
    const act = (action: Action) =>
      source.act(feed.sessionId, action).finally(() => {
        void inbox.refresh();
        return feed.read();
      });
    const [{ model }, { isLive }] = [state, source];
    return { feed, model, place: placeOf(model, lane, at), isLive, isDriven: isLive && model.isPooled, act };
  }, [state, lane, at]);

  const panes = Object.entries(PANES);
  const [chosen, side] = panes.find(([key]) => key === tab) ?? (isSplit() ? ["timeline", PANES.timeline] : []);
  const tabs = panes.map(([key, { name }]) => ({
    name,
    href: hrefOf(changed({ tab: key })),
    isCurrent: key === chosen,
  }));
  const conversationTab = { name: "Conversation", href: hrefOf(changed({ tab: undefined })), isCurrent: !side };
  return (
    <SessionContext value={session}>
      <div class="session stack">
        <Header />
        <Stale error={feed.error.value} />
        {!isSplit() && <Tabs label="Panes" class="tabs" tabs={[conversationTab, ...tabs]} />}
        <div class="panes">
          {(isSplit() || !side) && (
            <section class="conversation stack" aria-label="Conversation">
              <Banner />
              <Conversation key={session.place.lane.name} />
              <Dock />
              {source.isLive && <LaneComposer />}
            </section>
          )}
          {side && (
            <aside class="stack" aria-label={side.name}>
              {isSplit() && <Tabs label="Panes" class="tabs" tabs={tabs} />}
              <side.Pane key={session.place.lane.name} />
            </aside>
          )}
        </div>
      </div>
    </SessionContext>
  );
}
