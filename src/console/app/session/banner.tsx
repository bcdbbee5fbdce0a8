import { CornerLeftUp, GitBranch } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Budget } from "../../../core/session/records.js";
import type { OperationStatus } from "../../../core/state/status.js";
import { matchWait } from "../../../core/state/wait.js";
import { tokensOf } from "../../../core/values/usage.js";
import { MAIN } from "../model/session-model.js";
import { ifResumed, laneStanding } from "../model/standing.js";
import { hrefOf } from "../route.js";
import { Sign } from "../ui/badge.js";
import { Button } from "../ui/controls.js";
import { counted, dollars, fullTime } from "../ui/format.js";
import { Problem } from "../ui/states.js";
import { routeTo, routeToLane, useSession } from "./context.js";
import { useAction } from "./use-action.js";

/** Which lane and branch this is, and what about its state needs more words than a badge. */
export function Banner() {
  const { lane, isAside } = useSession().place;
  const { call, parent, title, name } = lane;
  return (
    <>
      {isAside ? (
        <p class="whereabouts bar">
          <GitBranch /> A branch that <b>{title}</b> has left
          <a href={hrefOf(routeToLane(name))}>Back to its newest</a>
        </p>
      ) : (
        name !== MAIN && (
          <p class="whereabouts bar">
            <CornerLeftUp /> {call ? (call.isBackground ? "Background call" : "Subagent") : "Lane"}{" "}
            <b class="one-line">{title}</b>
            <a href={hrefOf(routeTo(call?.callId, parent?.name ?? MAIN))}>Back to {parent?.title ?? MAIN}</a>
          </p>
        )
      )}
      <Outlook />
    </>
  );
}

function Outlook() {
  const { place, isDriven } = useSession();
  const { status, lastOutcome } = place.lane;
  const { operation } = status;
  if (!operation)
    return lastOutcome?.error ? <Callout title="The last run failed">{lastOutcome.error.message}</Callout> : null;
  const { reason, error, wakeAt } = operation;
  if (!reason)
    return isDriven ? null : <Callout action={<Resume label="Resume" />}>{ifResumed(operation).join("\n")}</Callout>;
  const waits = (then: string, action?: ComponentChildren) => (
    <Callout action={action}>
      {[error?.message, wakeAt && `${then} by itself at ${fullTime(wakeAt)}.`].filter(Boolean).join("\n")}
    </Callout>
  );
  const tryNow = <Resume label="Try now" />;
  // What waits for a person is in the dock.
  const inDock = () => (error ? waits("It goes on", tryNow) : null);
  const suspension = { reason };
  return matchWait(suspension, {
    approval: inDock,
    signal: inDock,
    budget: () => <OutOfBudget operation={operation} />,
    outage: () => waits("It tries again", tryNow),
    deferred: () => waits("It goes on", tryNow),
    timer: () => waits("It goes on"),
    manual: () => waits("It goes on", tryNow),
  });
}

function OutOfBudget({ operation: { turns, usage } }: { operation: OperationStatus }) {
  const { budget } = useSession().place.lane;
  const used: Budget = { turns, tokens: tokensOf(usage), dollars: usage.cost ?? 0 };
  const doubled = Object.entries(used).flatMap(([name, spent]) => {
    const limit = budget?.[name as keyof Budget];
    return typeof limit === "number" && spent >= limit ? [[name, spent * 2]] : [];
  });
  const cost = usage.cost === null ? "" : `, at ${dollars(usage.cost)}`;
  return (
    <Callout action={doubled.length > 0 && <Resume label="Allow as much again" budget={Object.fromEntries(doubled)} />}>
      {`This run has used ${counted(turns, "turn")} and ${counted(tokensOf(usage), "token")}${cost}. It goes on only with a higher limit.`}
    </Callout>
  );
}

function Resume({ label, budget }: { label: string; budget?: Budget }) {
  const { place, act, isLive } = useSession();
  const { isBusy, problem, run } = useAction();
  if (!isLive || place.lane.call) return null;
  return (
    <>
      <Button disabled={isBusy} onClick={() => run(() => act({ type: "resume", lane: place.lane.name, budget }))}>
        {label}
      </Button>
      <Problem>{problem}</Problem>
    </>
  );
}

function Callout({ title, action, children }: { title?: string; action?: ComponentChildren; children: string }) {
  const { place, isDriven } = useSession();
  const { label, tone } = title ? { label: title, tone: "bad" as const } : laneStanding(place.lane, isDriven);
  return (
    <div class={`callout wrap ${tone}`}>
      <Sign tone={tone} />
      <div>
        <h2>{label}</h2>
        <p dir="auto">{children}</p>
      </div>
      {action}
    </div>
  );
}
