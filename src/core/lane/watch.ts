import { estimateText } from "../compaction/estimate.js";
import { ASSUMED_WINDOW, contextTokens } from "../compaction/window.js";
import type { Message, ModelRef, ThinkingLevel } from "../ports/index.js";
import type { HarnessEvent, Listener } from "../session/events.js";
import { nextTick } from "../session/writer.js";
import { refOf } from "../setup/models.js";
import type { Journal } from "../state/journal.js";
import { type LaneStatus, statusOf } from "../state/status.js";
import { clone } from "../values/json.js";
import type { LaneSlot } from "./slot.js";

/** A lane at one moment, as plain JSON. */
export interface LaneSnapshot extends LaneStatus {
  /** `suspended` is any open operation that this process is not working on. */
  status: "idle" | "running" | "aborting" | "suspended";
  model: ModelRef;
  thinkingLevel?: ThinkingLevel;
  activeTools: string[];
  /** What the model would see. */
  messages: Message[];
  /** The text so far of the reply in flight. */
  streaming: string;
  /** About how large the next request would be. */
  contextTokens: number;
}

/** A snapshot, and the way to stop the events that follow it. */
export interface Watch {
  snapshot: LaneSnapshot;
  unsubscribe(): void;
}

export function snapshotOf({ profile, live }: LaneSlot, { lane, state, context, streaming }: Journal): LaneSnapshot {
  const { model, toolbox, thinkingLevel, systemPrompt, skillList } = profile;
  const { settings } = context;
  const offer = toolbox.offer(settings.activeTools);
  const fixedTokens =
    offer.tokens +
    estimateText(skillList(model.contextWindow ?? ASSUMED_WINDOW)) +
    estimateText(typeof systemPrompt === "string" ? systemPrompt : "");
  // A call that is still open has a stand-in for its result, which is not news to report.
  const isOpen = (message: Message) =>
    message.role === "toolResult" && state.operation?.calls.some((call) => call.callId === message.callId);
  return clone({
    ...statusOf(lane, state),
    status: !state.operation ? "idle" : !live ? "suspended" : state.operation.aborting ? "aborting" : "running",
    model: settings.model ?? refOf(model),
    thinkingLevel: settings.thinkingLevel ?? thinkingLevel,
    activeTools: offer.specs.map((tool) => tool.name),
    messages: context.messages.filter((message) => !isOpen(message)),
    streaming: live ? streaming : "",
    contextTokens: contextTokens(context, fixedTokens),
  });
}

export async function watch(slot: LaneSlot, listener: Listener): Promise<Watch> {
  const { events, log } = slot.shared;
  // Events are held until the caller has had the snapshot.
  let held: HarnessEvent[] | undefined = [];
  const hear: Listener = (event) => {
    if (event.lane !== slot.name && event.type !== "fault") return undefined;
    return held ? held.push(event) : listener(event);
  };
  const { snapshot, stop } = await slot.inTurn((journal) => {
    return { snapshot: snapshotOf(slot, journal), stop: events.subscribe(hear) };
  });
  await log.writer.commit();
  nextTick(() => {
    for (const event of held ?? []) events.deliver(listener, event);
    held = undefined;
  });
  const unsubscribe = () => {
    held?.splice(0);
    stop();
  };
  return { snapshot, unsubscribe };
}
