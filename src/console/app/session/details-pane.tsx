import { Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { tokensOf } from "../../../core/values/usage.js";
import { useApp } from "../context.js";
import { describeDecision } from "../model/labels.js";
import type { SessionModel } from "../model/session-model.js";
import { type Totals, totalsOf } from "../model/totals.js";
import { brief, plain } from "../model/words.js";
import { go, hrefOf } from "../route.js";
import { Button, Figures } from "../ui/controls.js";
import { count, dollars, fullTime, shortTime } from "../ui/format.js";
import { Problem } from "../ui/states.js";
import { routeTo, useSession } from "./context.js";
import { useAction } from "./use-action.js";

const FIRST_DECISIONS = 50;

/** The session's cost, as exactly as it is known. */
export function costOf({ usage: { cost }, hasUnpriced }: SessionModel, { isPartial }: Totals): string {
  if (hasUnpriced && !cost) return "cost unknown";
  return `${hasUnpriced || isPartial ? "at least " : ""}${dollars(cost ?? 0)}`;
}

/** What the session has used, and who did what in it. */
export function DetailsPane() {
  const { model, feed, isLive, isDriven } = useSession();
  const { usage, hasUnpriced } = model;
  const totals = totalsOf(model, isDriven);
  return (
    <div class="details">
      <section>
        <h3>Usage</h3>
        <Figures
          of={{
            Input: count(usage.input),
            Output: count(usage.output),
            "Cache read": count(usage.cacheRead),
            "Cache write": count(usage.cacheWrite),
            Tokens: `${totals.isPartial ? "at least " : ""}${count(tokensOf(usage))}`,
            Cost: costOf(model, totals),
          }}
        />
        {totals.isPartial && (
          <p class="muted small">
            A request was cut off, or was made before this session was copied. What it used is not known.
          </p>
        )}
        {hasUnpriced && <p class="muted small">A model’s price is not known.</p>}
      </section>
      <Decisions />
      <section>
        <h3>Session</h3>
        <Figures of={{ Id: feed.sessionId, Created: fullTime(model.createdAt), Lanes: count(model.lanes.size) }} />
      </section>
      {isLive && <Delete />}
    </div>
  );
}

function Decisions() {
  const { decisions } = useSession().model;
  const [most, setMost] = useState(FIRST_DECISIONS);
  return (
    <section>
      <h3>Who did what</h3>
      {decisions.length === 0 && <p class="muted">Nobody has approved, denied, answered or settled a call.</p>}
      {decisions
        .slice(-most)
        .reverse()
        .map((decision, index) => (
          <a key={index} class="decided" href={hrefOf(routeTo(decision.callId))}>
            <span class="line">
              <b>{describeDecision(decision).label}</b>
              <time class="muted small" title={fullTime(decision.at)}>
                {shortTime(decision.at)}
              </time>
            </span>
            <span class="muted">
              {decision.toolName} <bdi>{brief(plain(decision.note))}</bdi>
            </span>
          </a>
        ))}
      {decisions.length > most && (
        <Button class="link" onClick={() => setMost(most * 4)}>
          Show earlier ones
        </Button>
      )}
    </section>
  );
}

function Delete() {
  const { source } = useApp();
  const { sessionId } = useSession().feed;
  const [isAsked, setAsked] = useState(false);
  const { isBusy, problem, run } = useAction();
  const remove = () => source.delete(sessionId).then(() => go({ view: "sessions" }));
  return (
    <section>
      {isAsked && <p>This ends the session’s runs and removes all of it, for good.</p>}
      <p class="bar">
        <Button onClick={() => setAsked(!isAsked)}>
          {!isAsked && <Trash2 />} {isAsked ? "Keep it" : "Delete session"}
        </Button>
        {isAsked && (
          <Button class="button danger" disabled={isBusy} onClick={() => run(remove)}>
            Delete for good
          </Button>
        )}
      </p>
      <Problem>{problem}</Problem>
    </section>
  );
}
