import { MessagesSquare, Search, SearchX } from "lucide-preact";
import { useEffect, useMemo } from "preact/hooks";
import { tokensOf } from "../../../core/values/usage.js";
import type { PendingItem, SessionListing } from "../../../pool/queries.js";
import { useApp } from "../context.js";
import { type Standing, waitLabel } from "../model/labels.js";
import { needStanding } from "../model/standing.js";
import { go, hrefOf, route } from "../route.js";
import { PagedList } from "../source/paged-list.js";
import { Badge } from "../ui/badge.js";
import { RowLink } from "../ui/controls.js";
import { count, counted, dollars } from "../ui/format.js";
import { Empty } from "../ui/states.js";
import { Tabs } from "../ui/tabs.js";
import { FromNow } from "../ui/time.js";
import { useTitle } from "../ui/use-title.js";
import { PagedRows } from "./paged-rows.js";

const STATES = { running: "Running", waiting: "Waiting", idle: "Idle" } as const;
const PAGE = 200;

/** The store's sessions, newest first. */
export function SessionsView() {
  const { source, inbox } = useApp();
  const { show, q } = route.value;
  const state = (Object.keys(STATES) as SessionListing["state"][]).find((name) => name === show);
  const list = useMemo(
    () =>
      new PagedList(
        (cursor) => source.sessions({ state, prefix: q, limit: PAGE, cursor }),
        ({ id }) => id,
      ),
    [state, q],
  );
  useEffect(() => list.follow(), [list]);
  useTitle("Sessions");
  const [page, pending] = [list.page.value, inbox.page.value];
  const needs = useMemo(() => new Map(pending?.items.map((item) => [item.sessionId, item])), [pending]);
  const tabs = [["", "All"], ...Object.entries(STATES)].map(([value, name = ""]) => {
    return { name, href: hrefOf({ view: "sessions", show: value, q }), isCurrent: value === (state ?? "") };
  });
  const head = (
    <div class="session-row head" aria-hidden="true">
      {["Session", "State", "Wakes", "Tokens", "Cost", "Updated"].map((name) => (
        <span key={name}>{name}</span>
      ))}
    </div>
  );
  const empty = <NoSessions state={state} prefix={q} />;
  return (
    <div class="sessions stack">
      <header class="bar">
        <h1>Sessions</h1>
        {page && <span class="muted">{count(page.items.length) + (page.cursor || page.hasNewer ? "+" : "")}</span>}
        <span class="spacer" />
        <Tabs label="State" class="segments" tabs={tabs} />
        <label class="search">
          <Search />
          <input
            type="search"
            aria-label="Search by id"
            placeholder="Id starts with…"
            value={q ?? ""}
            onInput={({ currentTarget }) =>
              go({ view: "sessions", show, q: currentTarget.value.trimStart() }, { replace: true })
            }
            onKeyDown={({ key }) =>
              key === "Enter" && page?.items[0] && go({ view: "sessions", sessionId: page.items[0].id })
            }
          />
        </label>
      </header>
      <div class="table stack">
        <PagedRows key={`${state} ${q}`} label="Sessions" list={list} rowHeight={45} head={head} empty={empty}>
          {(session) => <SessionRow session={session} need={needs.get(session.id)} />}
        </PagedRows>
      </div>
    </div>
  );
}

function SessionRow({ session, need }: { session: SessionListing; need?: PendingItem }) {
  const { id, wakeAt, usage, updatedAt, error } = session;
  // The list has the usage as of the start of a run that is under way.
  const more = session.state === "running" ? "+" : "";
  return (
    <RowLink class="session-row" to={{ view: "sessions", sessionId: id }} title={error}>
      <b class="one-line">{id}</b>
      <Badge {...standingOf(session, need)} />
      <span>{wakeAt ? <FromNow time={wakeAt} /> : ""}</span>
      <span title={counted(tokensOf(usage), "token")}>{count(tokensOf(usage)) + more}</span>
      <span>{usage.cost === null ? "unknown" : dollars(usage.cost) + more}</span>
      <FromNow time={updatedAt} />
    </RowLink>
  );
}

function standingOf({ state, reason, lastStatus, error }: SessionListing, need?: PendingItem): Standing {
  if (error) return { label: "Unreadable", tone: "bad" };
  if (state === "running") return { label: STATES.running, tone: "active" };
  if (need) return needStanding(need);
  if (state === "waiting") return { label: reason ? waitLabel({ reason }) : STATES.waiting, tone: "warn" };
  if (lastStatus === "failed") return { label: "Failed", tone: "bad" };
  return { label: lastStatus === "aborted" ? "Stopped" : STATES.idle, tone: "neutral" };
}

function NoSessions({ state, prefix }: { state?: string; prefix?: string }) {
  if (state || prefix) {
    return (
      <Empty icon={SearchX} title={`No session ${prefix ? "matches" : `is ${state}`}`}>
        {prefix && <p>{`No ${state ?? ""} session has an id that starts with “${prefix}”. Letter case counts.`}</p>}
        <a class="button" href={hrefOf({ view: "sessions" })}>
          Show all sessions
        </a>
      </Empty>
    );
  }
  return (
    <Empty icon={MessagesSquare} title="No sessions yet">
      <p>A session appears here with its first prompt.</p>
      <a class="button primary" href={hrefOf({ view: "new" })}>
        Start one
      </a>
    </Empty>
  );
}
