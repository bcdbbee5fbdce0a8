import { CheckCheck, History, Inbox } from "lucide-preact";
import type { ComponentChild } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import { questionOf } from "../../../agent/ask-user.js";
import type { PendingItem } from "../../../pool/queries.js";
import type { SessionDecision } from "../../decisions.js";
import { useApp } from "../context.js";
import { describeDecision, type Standing } from "../model/labels.js";
import { needStanding } from "../model/standing.js";
import { brief, plain } from "../model/words.js";
import { hrefOf, type Route, route } from "../route.js";
import { SessionView } from "../session/session-view.js";
import { PagedList } from "../source/paged-list.js";
import { Badge } from "../ui/badge.js";
import { RowLink } from "../ui/controls.js";
import { hasTwoPanes } from "../ui/media.js";
import { Empty } from "../ui/states.js";
import { Tabs } from "../ui/tabs.js";
import { Expiry, FromNow } from "../ui/time.js";
import { useTitle } from "../ui/use-title.js";
import { PagedRows } from "./paged-rows.js";

const ROW_HEIGHT = 89;

/** What needs a person, in all sessions, beside the conversation of the item that is chosen. */
export function InboxView() {
  const { sessionId, show } = route.value;
  const isDecided = show === "decided";
  const tabs = [
    { name: "Open", href: hrefOf({ view: "inbox" }), isCurrent: !isDecided },
    { name: "Decided", href: hrefOf({ view: "inbox", show: "decided" }), isCurrent: isDecided },
  ];
  return (
    <div class="inbox">
      {(hasTwoPanes.value || sessionId === undefined) && (
        <section class="inbox-list stack" aria-label="Inbox">
          <header class="line">
            <h1>Inbox</h1>
            <Tabs label="Part of the inbox" class="segments" tabs={tabs} />
          </header>
          {isDecided ? <DecidedItems /> : <OpenItems />}
        </section>
      )}
      {sessionId !== undefined ? (
        <SessionView key={sessionId} sessionId={sessionId} />
      ) : (
        hasTwoPanes.value && <NothingChosen />
      )}
    </div>
  );
}

function NothingChosen() {
  useTitle("Inbox");
  return (
    <Empty icon={Inbox} title="Decide with the conversation in view">
      <p>Approvals, questions and uncertain calls from every session come to this inbox, and open here.</p>
    </Empty>
  );
}

function OpenItems() {
  const empty = (
    <Empty icon={CheckCheck} title="Nothing needs you">
      <p>No call is waiting for a person.</p>
    </Empty>
  );
  return (
    <PagedRows label="Inbox" rowHeight={ROW_HEIGHT} list={useApp().inbox} empty={empty}>
      {(item: PendingItem) => (
        <Item
          to={{ view: "inbox", sessionId: item.sessionId, call: item.callId }}
          title={item.toolName}
          standing={needStanding(item)}
          detail={questionOf(item) ?? plain(item.args)}
          time={<Expiry time={item.expiresAt} />}
        />
      )}
    </PagedRows>
  );
}

function DecidedItems() {
  const { source } = useApp();
  const list = useMemo(
    () => new PagedList(source.decisions, ({ sessionId, callId, at }) => `${at} ${callId} ${sessionId}`),
    [],
  );
  useEffect(() => list.follow(), []);
  const empty = (
    <Empty icon={History} title="No recent decisions">
      <p>Decisions of the sessions that were last at work show here. Each session keeps all its own, under Details.</p>
    </Empty>
  );
  return (
    <PagedRows label="Inbox" rowHeight={ROW_HEIGHT} list={list} empty={empty}>
      {(decision: SessionDecision) => (
        <Item
          to={{ view: "inbox", show: "decided", sessionId: decision.sessionId, at: decision.callId }}
          title={decision.toolName ?? "A call"}
          standing={describeDecision({ ...decision, by: undefined })}
          detail={[decision.by && `By ${decision.by}`, plain(decision.note)].filter(Boolean).join(": ")}
          time={<FromNow time={decision.at} />}
        />
      )}
    </PagedRows>
  );
}

function Item(props: { to: Route; title: string; standing: Standing; detail: string; time: ComponentChild }) {
  const { to, title, standing, detail, time } = props;
  const { sessionId, call, at } = route.value;
  const isCurrent = sessionId === to.sessionId && (to.call ? call === to.call : at === to.at);
  return (
    <RowLink class="inbox-item" to={to} isCurrent={isCurrent}>
      <span class="line">
        <b class="one-line">{title}</b>
        <Badge {...standing} />
      </span>
      {detail && (
        <span class="one-line" dir="auto">
          {brief(detail)}
        </span>
      )}
      <span class="line muted small">
        <span class="one-line">{to.sessionId}</span>
        {time}
      </span>
    </RowLink>
  );
}
