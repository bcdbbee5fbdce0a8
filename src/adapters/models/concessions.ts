import { THINKING_LEVELS, type ThinkingLevel } from "../../core/ports/index.js";
import { thinkingIds } from "./conversation.js";
import type { Form } from "./form.js";
import { estimateInput } from "./input-size.js";
import type { WireRequest } from "./protocol.js";
import { type Refusal, statedWindow } from "./refusal.js";

/** A change to the form of a request, made because a server refused it. No catalogue knows every model. */
export interface Concession {
  change: Form;
  /** What the host is told. */
  says?: string;
  /** For how long it holds once a request has succeeded with it. */
  scope: "model" | "conversation" | "request";
}

/** A concession that needs nothing from the refusal, so it can be tried blind. `hint` is how servers ask for it. */
export type Guess = Concession & { hint?: RegExp };

const UNWANTED = "unsupported|not support|unknown|unrecogni[sz]ed|not permitted|not allowed|extra_forbid";
const unwanted = (field: string) => new RegExp(`^(?=.*(["'\`.]|: )(${field})\\b).*(${UNWANTED})`, "is");
const guess = (change: Form, says: string, hint?: RegExp, scope: Guess["scope"] = "model"): Guess => ({
  change,
  says: `The request was sent ${says}.`,
  hint,
  scope,
});

/** In the order in which they are tried: optional fields, thinking, other spellings, and then what costs the most. */
export const GUESSES: readonly Guess[] = [
  guess({ noStreamOptions: true }, "without stream_options", unwanted("stream_options")),
  guess({ noCacheHints: true }, "without cache hints", unwanted("cache_control|prompt_cache_key")),
  guess({ noInclude: true }, "without include", unwanted("include")),
  guess({ noSummary: true }, "without a reasoning summary", unwanted("summary")),
  guess(
    { noOutputSchema: true },
    "without the output schema, which the harness still checks",
    /schema|grammar|(response_|text\.|output_|output |config\.)format|structured output/i,
    "request",
  ),
  guess({ leastThinking: true }, "with little thinking in place of none"),
  guess({ thinkingBudget: true }, "with a thinking budget in place of an effort", /adaptive thinking is not/i),
  guess({ noThinkingLevel: true }, "without a thinking level"),
  guess({ noThinkingBack: true }, "without the earlier thinking", unwanted("reasoning_content|reasoning_details")),
  guess({ maxCompletionTokens: true }, "with max_completion_tokens", unwanted("max_tokens")),
  guess({ noOutputLimit: true }, "without an output limit"),
  guess({ emptyContent: true }, "with empty text beside calls", /content.{0,40}(be a (valid )?string|null)/i),
  guess(
    { allThinkingBack: true },
    "with thinking on every reply",
    /(reasoning_content|thinking).{0,60}(passed back|is missing)|missing .?reasoning_content/i,
  ),
  guess({ signedCalls: true }, "with a stand-in signature on calls", /missing a .?thought.?signature/i),
  guess({ replyAfterResults: true }, "with a reply between results and input", /must alternate|after role .tool/i),
  guess(
    { noSystemRole: true },
    "with the system prompt in the first message",
    /system (role|messages?).{0,20}not (support|allow)|developer instruction is not|must alternate/i,
  ),
  guess({ outputCap: 4096 }, "with an output limit of 4096 tokens"),
  guess({ noToolSchemas: true }, "with the tools' schemas in their descriptions"),
  guess({ callsAsText: true }, "with the earlier calls and results as text", /must alternate/i),
  guess({ outputCap: 1024 }, "with an output limit of 1024 tokens", undefined, "request"),
];

const NOTHING_OPTIONAL: Form = {
  noStreamOptions: true,
  noCacheHints: true,
  noInclude: true,
  noOutputSchema: true,
  noThinkingLevel: true,
  noThinkingBack: true,
  noOutputLimit: true,
  noSystemRole: true,
};

/** The form that every server takes. If it is refused too, the form is not at fault. */
export const PLAINEST: Form = { ...NOTHING_OPTIONAL, noToolSchemas: true, callsAsText: true, outputCap: 1024 };

/** For a server that wants several changes at once. */
export const LAST_GUESSES: readonly Guess[] = [
  guess(NOTHING_OPTIONAL, "without any optional field"),
  guess(PLAINEST, "in the plainest form", undefined, "request"),
];

type Rule = (refusal: Refusal, sent: WireRequest) => Concession | undefined;

/** With less room for output than this, it is better to compact. */
const LEAST_ROOM = 1024;

function lowerOutput(room: number, sent: WireRequest, least = LEAST_ROOM): Concession | undefined {
  if (!(room >= least && room < sent.maxTokens)) return undefined;
  return { change: { room }, says: `The output limit was lowered to ${room} tokens.`, scope: "request" };
}

const fitBesideInput: Rule = (refusal, sent) => {
  const window = statedWindow(refusal) ?? 0;
  // vLLM stops counting once it is over the window, so its "at least" says nothing of the input.
  if (/at least \d+ input|max_model_len/.test(refusal.details)) {
    return lowerOutput(Math.floor(Math.min((window - estimateInput(sent)) * 0.8, sent.maxTokens / 2)), sent);
  }
  const input = /limit: (\d+) \+|(\d+) (?:input tokens|in the messages)/.exec(refusal.details);
  const total = Number(/requested:? (?:about |a total of |~)?(\d+)/i.exec(refusal.details)?.[1]);
  return lowerOutput(window - (input ? Number(input[1] ?? input[2]) : total - sent.maxTokens), sent);
};

const fitTheCredit: Rule = ({ details }, sent) =>
  lowerOutput(Number(/only afford (\d+)/.exec(details)?.[1]), sent, 256);

const lowerOutputLimit: Rule = ({ details }, sent) => {
  if (!/max_?(completion|output|new)?_?tokens|(output|maximum) tokens/i.test(details)) return undefined;
  const stated = /(?:> |at most |equal to |<= ?|\[1, |limit of )`?(\d{3,})|(\d{3,}) \(exclusive/.exec(details);
  const maxTokens = stated?.[1] ? Number(stated[1]) : Number(stated?.[2]) - 1;
  // A model's own limit is a round number. Any other is what this input leaves, which says nothing of other requests.
  if (maxTokens % 256 !== 0 && maxTokens % 1000 !== 0) return lowerOutput(maxTokens, sent);
  const lowered = lowerOutput(maxTokens, sent, 1);
  return lowered && { ...lowered, change: { maxTokens }, scope: "model" };
};

const loosenTool: Rule = ({ details }, { tools, form: { looseTools = [] } }) => {
  if (!/schema|parameters/i.test(details)) return undefined;
  const index = (/function_declarations\[(\d+)/.exec(details) ?? /tools[.[](\d+)/.exec(details))?.[1];
  const tool = tools[Number(index)] ?? tools.find(({ name }) => details.includes(`function '${name}'`));
  if (!tool || looseTools.includes(tool.name)) return undefined;
  const says = `The schema of ${tool.name} was moved to its description.`;
  return { change: { looseTools: [...looseTools, tool.name] }, says, scope: "model" };
};

/** Signatures go stale when the account or the server changes. Later thinking is sound. */
const dropStaleThinking: Rule = ({ details }, { turns, form: { staleThinking = [] } }) => {
  const stale = /invalid.{0,12}signature|encrypted.content.{0,80}(verified|decrypted)/i.test(details);
  const ids = stale ? thinkingIds(turns) : [];
  if (ids.length === 0) return undefined;
  const says = "Thinking whose signature was refused was left out.";
  return { change: { staleThinking: [...staleThinking, ...ids] }, says, scope: "conversation" };
};

const changeLevel: Rule = ({ details, message }, { thinkingLevel: refused, form: { levels = {} } }) => {
  const aboutLevel =
    /effort|(thinking|reasoning)(?!_content|_details).{0,40}support|support.{0,40}(thinking|reasoning)/i;
  if (!refused || !aboutLevel.test(details)) return undefined;
  const listed = /(?:supported (?:values|levels)|one of|should be)(.*)/i.exec(message)?.[1];
  const usual = { off: "low", xhigh: "high", max: "high" }[refused as string] ?? "";
  const words: string[] = `${listed?.replace("none", "off")} ${usual}`.match(/\w+/g) ?? [];
  const distance = (level: ThinkingLevel) =>
    Math.abs(THINKING_LEVELS.indexOf(level) - THINKING_LEVELS.indexOf(refused));
  const open = THINKING_LEVELS.filter((level) => words.includes(level) && level !== refused && !(level in levels));
  // Of two levels equally near, the higher wins, so that a little thinking never becomes none.
  const nearest = open.reverse().sort((a, b) => distance(a) - distance(b))[0];
  const says = `The thinking level ${refused} was replaced by ${nearest ?? "the model's default"}.`;
  return { change: { levels: { ...levels, [refused]: nearest } }, says, scope: "model" };
};

const NO_IMAGES =
  /image(_url| inputs?|s) (is|are) (not|only) supported|not support (images|image input|vision)|that support image input|not a multimodal|unknown variant .image_url/i;
const NO_FILES =
  /(pdf|file|document)( inputs?| content( types?)?|s) (is|are) not supported|not support (pdf|file|document)|unknown variant .(file|document)|unsupported content\[\]\.type|file part.{0,80}not supported/i;

/**
 * These say nothing, because the notes that take the place of images and files are reported. They hold for one
 * conversation, since "animated images are not supported" has the same words, and is about one image.
 */
const dropMedia: Rule = ({ details }) => {
  if (NO_IMAGES.test(details)) return { change: { noImages: true }, scope: "conversation" };
  return NO_FILES.test(details) ? { change: { noFiles: true }, scope: "conversation" } : undefined;
};

/** The concessions that a refusal asks for in words that we know, the likeliest first. */
export function askedFor(refusal: Refusal, sent: WireRequest): Concession[] {
  const apply = (...rules: Rule[]) => rules.flatMap((rule) => rule(refusal, sent) ?? []);
  if (refusal.status === 402) return apply(fitTheCredit);
  if (statedWindow(refusal)) return apply(fitBesideInput);
  // llama.cpp refuses with a 500, and OpenRouter with a 404.
  if (![400, 404, 422, 500].includes(refusal.status ?? 0)) return [];
  const hinted = GUESSES.filter(({ hint }) => hint?.test(refusal.details));
  return [...apply(dropMedia, lowerOutputLimit, loosenTool, dropStaleThinking), ...hinted, ...apply(changeLevel)];
}
