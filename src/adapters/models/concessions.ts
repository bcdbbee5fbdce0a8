import { THINKING_LEVELS, type ThinkingLevel } from "../../core/ports/index.js";
import { type Refusal, statedWindow } from "./failure.js";
import type { WireRequest } from "./protocol.js";

/** What a request gives up because the server refused it. No catalogue knows every model, but servers say. */
export interface Concessions {
  maxTokens?: number;
  /** The only levels that the model takes. */
  thinkingLevels?: ThinkingLevel[];
  noImages?: boolean;
  refusedFields?: string[];
  /** Tools whose schema was refused, by wire name. */
  looseTools?: string[];
  /** The output that fits beside this request's input. */
  room?: number;
  noOutputSchema?: boolean;
  /** Signatures were refused, as happens when the account or the server changes. */
  noSignatures?: boolean;
}

/** The concessions that hold for the model's later requests too. */
export function lasting({
  room: _,
  noOutputSchema: _schema,
  noSignatures: _signed,
  ...rest
}: Concessions): Concessions {
  return rest;
}

/** With less room for output than this, it is better to compact. */
const LEAST_ROOM = 1024;
const OPTIONAL_FIELDS = ["max_tokens", "stream_options", "include", "summary"];
const UNSUPPORTED = /unsupported|not support|unknown|unrecogni[sz]ed|not permitted|not allowed|extra_forbid|verified/i;
const NO_IMAGES =
  /image.{0,40}(not|only) supported|(not support|no endpoints).{0,30}(image|vision)|not.{1,3}multimodal/i;

/** A further concession that answers a refusal, if there is one. A refused request costs nothing. */
export function concede(refusal: Refusal, sent: WireRequest, made: Concessions): Concessions | undefined {
  const { status, details } = refusal;
  // llama.cpp says this with a 500, and OpenRouter with a 404.
  if (!made.noImages && NO_IMAGES.test(details)) return { noImages: true };
  if (status !== 400 && status !== 422) return undefined;

  const window = statedWindow(refusal);
  if (window) {
    const input = /limit: (\d+) \+|(\d+) (?:input tokens|in the messages)/.exec(details);
    const total = Number(/requested (?:about |a total of )?(\d+) tokens/.exec(details)?.[1]);
    const room = window - (input ? Number(input[1] ?? input[2]) : total - sent.maxTokens);
    return room >= LEAST_ROOM && room < sent.maxTokens ? { room } : undefined;
  }
  if (/max_?(completion_|output_|new_)?tokens|output tokens/i.test(details)) {
    const limit = Number(
      /(?:> |at most |equal to |<= ?|\[1, |limit of |maximum.{0,30}? )`?(\d{3,})/.exec(details)?.[1],
    );
    if (limit < sent.maxTokens) return { maxTokens: limit };
  }
  if (sent.outputSchema && /response_format|json_schema|\.format|output.format|structured output/i.test(details)) {
    return { noOutputSchema: true };
  }
  if (/schema|parameters/i.test(details)) {
    const index = /(?:tools|function_declarations)[.[](\d+)(?!\]?\.function_decl)/.exec(details)?.[1];
    const tool = sent.tools.find(({ name }) => details.includes(`'${name}'`)) ?? sent.tools[Number(index)];
    const { looseTools = [] } = made;
    if (tool && !looseTools.includes(tool.name)) return { looseTools: [...looseTools, tool.name] };
  }
  if (!made.noSignatures && /invalid.{0,12}signature|encrypted.content.{0,80}(verified|decrypted)/i.test(details)) {
    return { noSignatures: true };
  }
  const field = OPTIONAL_FIELDS.find((name) => new RegExp(`["'\`. ]${name}\\b`).test(details));
  if (field && UNSUPPORTED.test(details) && !sent.refusedFields.includes(field)) {
    return { refusedFields: [...sent.refusedFields, field] };
  }
  if (
    sent.thinkingLevel &&
    /effort|(thinking|reasoning).{0,40}support|support.{0,40}(thinking|reasoning)/i.test(details)
  ) {
    const listed = /(?:supported (?:values|levels)|one of|should be)(.*)/i.exec(refusal.message)?.[1] ?? "";
    const words: string[] = listed.replace("none", "off").match(/\w+/g) ?? [];
    return { thinkingLevels: THINKING_LEVELS.filter((level) => words.includes(level) && level !== sent.thinkingLevel) };
  }
  return sent.outputSchema && /schema|grammar|mime type/i.test(details) ? { noOutputSchema: true } : undefined;
}

/** The level nearest to the wanted one among those allowed. */
export function nearestLevel(wanted: ThinkingLevel, allowed: readonly ThinkingLevel[]): ThinkingLevel | undefined {
  const distance = (level: ThinkingLevel) => Math.abs(THINKING_LEVELS.indexOf(level) - THINKING_LEVELS.indexOf(wanted));
  return allowed.toSorted((a, b) => distance(a) - distance(b))[0];
}
