import { ArrowRight, ChevronLeft, ChevronRight, ChevronsDownUp, ChevronsUpDown, X } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { useApp } from "../context.js";
import { callIdOf } from "../model/calls.js";
import { describeDecision } from "../model/labels.js";
import { type Need, needsOf } from "../model/needs.js";
import { needStanding } from "../model/standing.js";
import { go, hrefOf, route } from "../route.js";
import { Badge, Sign } from "../ui/badge.js";
import { IconButton, IconLink } from "../ui/controls.js";
import { Expiry } from "../ui/time.js";
import { AnswerForm } from "./answer-form.js";
import { ApprovalForm } from "./approval-form.js";
import { changed, routeTo, useSession } from "./context.js";
import { SettleForm } from "./settle-form.js";

const FORMS = { approval: ApprovalForm, signal: AnswerForm, uncertain: SettleForm };

/**
 * The call that needs a person, above the composer. The link names it, so when someone else answers it, that is what
 * shows, and no other call slides under a finger that is about to approve.
 */
export function Dock() {
  const session = useSession();
  const needs = useMemo(() => needsOf(session.model), [session]);
  const [foldedId, setFoldedId] = useState<string>();
  const chosen = route.value.call ?? needs[0]?.callId;
  useEffect(() => {
    if (chosen !== route.value.call) go(changed({ call: chosen }), { replace: true });
  }, [chosen, route.value]);
  if (chosen === undefined) return null;
  const index = needs.findIndex(({ callId }) => callId === chosen);
  const need = needs[index];
  if (!need) return <Receipt callId={callIdOf(chosen)} next={needs[0]} />;

  const isFolded = foldedId === chosen;
  const Form = FORMS[need.kind];
  const standing = needStanding(need);
  const neighbour = (by: number) => changed({ call: needs.at((index + by) % needs.length)?.callId });
  return (
    <section class={`dock ${standing.tone}`} aria-label="Decision" tabIndex={-1}>
      <header class="bar">
        <Badge {...standing} />
        <a class="one-line" href={hrefOf(routeTo(callIdOf(need.callId)))} title="Show it in the conversation">
          <b>{need.toolName}</b>
        </a>
        <span class="spacer" />
        <Expiry time={need.expiresAt} class="muted small one-line wide-only" />
        {needs.length > 1 && (
          <nav class="pager" aria-label="Decisions">
            <IconLink icon={ChevronLeft} label="Previous decision" to={neighbour(-1)} />
            {index + 1} of {needs.length}
            <IconLink icon={ChevronRight} label="Next decision" to={neighbour(1)} />
          </nav>
        )}
        <IconButton
          icon={isFolded ? ChevronsUpDown : ChevronsDownUp}
          label="Fold the decision"
          aria-expanded={!isFolded}
          onClick={() => setFoldedId(isFolded ? undefined : chosen)}
        />
      </header>
      <Form key={JSON.stringify([need.callId, need.kind, need.name, need.data])} need={need} />
    </section>
  );
}

/** What became of the call that was open, and the way on to the next. */
function Receipt({ callId, next }: { callId: string; next?: Need }) {
  const { model, feed } = useSession();
  const { inbox } = useApp();
  const call = model.calls.byId.get(callId);
  const decision = call?.decisions.at(-1);
  const { label, tone } = decision
    ? describeDecision(decision)
    : { label: "No longer waiting", tone: "neutral" as const };
  const elsewhere =
    route.value.view === "inbox" && inbox.page.value?.items.find((item) => item.sessionId !== feed.sessionId);
  const onward = next
    ? changed({ call: next.callId })
    : elsewhere && { view: "inbox" as const, sessionId: elsewhere.sessionId, call: elsewhere.callId };
  return (
    <section class="dock receipt" aria-label="Decision" tabIndex={-1}>
      <Sign tone={tone} />
      <p role="status">
        <b>{label}</b> <span class="muted">{call?.toolName}</span>
      </p>
      <span class="spacer" />
      {onward ? (
        <a class="button primary" href={hrefOf(onward)}>
          Next decision <ArrowRight />
        </a>
      ) : (
        <IconLink icon={X} label="Dismiss" to={changed({ call: undefined })} />
      )}
    </section>
  );
}
