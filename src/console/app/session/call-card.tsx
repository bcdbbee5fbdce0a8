import { ChevronRight, CornerDownRight, PencilLine, UserCheck } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { ContentBlock } from "../../../core/ports/index.js";
import { canonical } from "../../../core/values/json.js";
import type { Decision } from "../../decisions.js";
import type { Call } from "../model/calls.js";
import { describeDecision } from "../model/labels.js";
import { callStanding } from "../model/standing.js";
import { brief, callWords, dataOf, plain } from "../model/words.js";
import { hrefOf } from "../route.js";
import { Attachment } from "../ui/attachment.js";
import { Badge } from "../ui/badge.js";
import { Button } from "../ui/controls.js";
import { Fields } from "../ui/fields.js";
import { Folded, Highlight, Text } from "../ui/text.js";
import { Clock } from "../ui/time.js";
import { routeToLane, useSession } from "./context.js";

const STEP_TONES = { started: "warn", done: "good", failed: "bad" } as const;

/** A tool call with its result: one line, what people did about it, and on request all the rest. */
export function CallCard({ call, isOpen, setOpen }: { call: Call; isOpen: boolean; setOpen(isOpen: boolean): void }) {
  const { model, isDriven } = useSession();
  const { toolName, args, finalArgs = args, isBackground, uncertainty } = call;
  const isFound = useContext(Highlight)?.test(callWords(call));
  const ownLane = model.laneUnder(call);
  const subagent = isBackground && ownLane ? model.laneUnder({ ...call, lane: ownLane.name }) : ownLane;
  const changes = Object.keys(args)
    .filter((name) => canonical(args[name] ?? null) !== canonical(finalArgs[name] ?? null))
    .map((name) => `${name} from ${plain(args[name])} to ${plain(finalArgs[name]) || "nothing"}`);
  return (
    <div class="call">
      <Button class="call-line bar" aria-expanded={isOpen || !!isFound} onClick={() => setOpen(!isOpen)} data-opens>
        <ChevronRight />
        <b>
          <Text>{ownLane?.title ?? toolName}</Text>
        </b>
        {isBackground && <span class="badge neutral wide-only">background</span>}
        <span class="one-line muted" dir="auto">
          {brief(plain(finalArgs))}
        </span>
        <Badge {...callStanding(call, ownLane, isDriven)} />
      </Button>
      {(isOpen || isFound) && <CallDetails call={call} />}
      {changes.length > 0 && (
        <p class="call-note">
          <PencilLine />
          <span>Changed: {brief(changes.join(", "))}</span>
        </p>
      )}
      {call.decisions.map((decision, index) => (
        <DecisionNote key={index} decision={decision} />
      ))}
      {uncertainty === "recovered" && (
        <p class="call-note">
          <UserCheck /> Settled by the tool, which asked the outside system
        </p>
      )}
      {!call.result && <Progress callId={call.callId} />}
      {subagent && (
        <a class="call-note" href={hrefOf(routeToLane(subagent.name))}>
          <CornerDownRight /> Open the subagent’s conversation
        </a>
      )}
    </div>
  );
}

function DecisionNote({ decision }: { decision: Decision }) {
  const note = plain(decision.note);
  return (
    <p class="call-note">
      <UserCheck />
      <span>
        <b>{describeDecision(decision).label}</b>
        {note && <bdi>: {brief(note)}</bdi>}
      </span>
      <Clock time={decision.at} />
    </p>
  );
}

function Progress({ callId }: { callId: string }) {
  const progress = useSession().feed.inFlight.value.drafts.progress.get(callId);
  return progress === undefined ? null : (
    <pre class="call-note">{plain(progress).slice(-1000).split("\n").slice(-6).join("\n")}</pre>
  );
}

function CallDetails({ call: { callId, args, finalArgs = args, argsError, steps, result } }: { call: Call }) {
  return (
    <div class="call-details">
      <Part title="Arguments">
        {argsError ? <p class="problem">{argsError}</p> : <Fields value={finalArgs} was={args} />}
      </Part>
      {steps && (
        <Part title="Steps">
          <p class="steps wrap">
            {Array.from(steps, ([name, status]) => (
              <Badge key={name} label={`${name}: ${status}`} tone={STEP_TONES[status]} />
            ))}
          </p>
        </Part>
      )}
      {result && (
        <Part title={result.isError ? "Error" : "Result"}>
          <ToolContent content={result.content} />
        </Part>
      )}
      <p class="muted small">
        Call{" "}
        <code>
          <Text>{callId}</Text>
        </code>
      </p>
    </div>
  );
}

const Part = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <section>
    <h3>{title}</h3>
    {children}
  </section>
);

/** What a tool returned: fields if it is JSON, and otherwise its text as it is. */
export function ToolContent({ content }: { content: ContentBlock[] }) {
  if (content.length === 0) return <p class="muted">Nothing</p>;
  return (
    <>
      {content.map((block, index) =>
        block.type === "text" ? <ToolText key={index} text={block.text} /> : <Attachment key={index} block={block} />,
      )}
    </>
  );
}

function ToolText({ text }: { text: string }) {
  const data = dataOf(text);
  if (data !== undefined) return <Fields value={data} />;
  return (
    <Folded text={text} lines={14}>
      {(shown) => (
        <pre class="output">
          <Text>{shown}</Text>
        </pre>
      )}
    </Folded>
  );
}
