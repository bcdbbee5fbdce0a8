// A server has refused a conversation, and we cannot tell why from its words. Sending it parts of the conversation
// tells: either one small part is refused by itself, or every part is accepted and they are too much together.

/** A small piece of what was refused: an image, a file, or a stretch of text. */
export interface Part {
  /** Parts of one group are left out together. */
  group: string;
  tokens: number;
  isMedia: boolean;
  /** Whether the last request that was accepted lacked it. */
  isNew: boolean;
}

/** Leave out these parts, or keep to a smaller context, of which `fits` tokens are known to be accepted. */
export type Cure<P> =
  | {
      omit: P[];
      /** They are images and files whose only fault is that there were too many. */
      areSurplus?: boolean;
    }
  | { fits: number | undefined };

/** Whether the server accepts a request of only these parts. */
export type Accepts<P> = (parts: readonly P[]) => Promise<boolean>;

const tokensOf = (parts: readonly Part[]) => parts.reduce((sum, part) => sum + part.tokens, 0);

/** Cuts text into stretches of at most `chars`, at a line's end or a space where it can. */
export function stretchesOf(text: string, chars: number): string[] {
  const stretches: string[] = [];
  for (let start = 0; start < text.length; ) {
    const most = text.slice(start, start + chars);
    const ends = start + chars < text.length ? [most.lastIndexOf("\n"), most.lastIndexOf(" ")] : [];
    const length = ends.find((end) => end > chars / 2) ?? most.length;
    stretches.push(most.slice(0, length));
    start += length;
  }
  return stretches;
}

/**
 * Finds what the server accepts in place of `parts`, which are in order. It looks for as many as `culprits` parts one by
 * one, and then leaves out more at a time. Undefined if nothing helps, or if nothing is needed any more.
 */
export async function findCure<P extends Part>(
  parts: readonly P[],
  accepts: Accepts<P>,
  limits: { culprits: number; mayShrink: boolean },
): Promise<Cure<P> | undefined> {
  const cure = await search(parts, accepts, limits);
  // A fault that was mended during the search would be blamed on whatever was tried last.
  return cure && !(await accepts(parts)) ? cure : undefined;
}

async function search<P extends Part>(
  parts: readonly P[],
  accepts: Accepts<P>,
  { culprits, mayShrink }: { culprits: number; mayShrink: boolean },
): Promise<Cure<P> | undefined> {
  let kept = parts;
  const cureWith = (rest: readonly P[]) => {
    const stays = new Set(rest);
    return { omit: parts.filter((part) => !stays.has(part)) };
  };
  /** Leaves out some more, and says whether that is enough. */
  const drop = async (isDropped: (part: P) => boolean) => {
    const count = kept.length;
    kept = kept.filter((part) => !isDropped(part));
    return kept.length < count && accepts(kept);
  };

  let culprit: P | undefined;
  for (let round = 0; round < culprits && kept.length > 0; round++) {
    const { refused, fits } = await narrow(kept, accepts);
    if (refused.length > 1) {
      const fewer = await withFewerMedia(kept, refused, accepts);
      if (fewer) return { ...cureWith(fewer), areSurplus: round === 0 };
      if (mayShrink) return { fits };
    }
    culprit = refused.at(-1) as P;
    const { group } = culprit;
    if (await drop((part) => part.group === group)) return cureWith(kept);
    if (round === 0 && !(await accepts([]))) return undefined;
    // A second refused image suggests that the server takes none.
    if (round > 0 && culprit.isMedia) break;
  }

  const isLast = (part: P) => part.group === parts.at(-1)?.group;
  const media = [(part: P) => part.isMedia && part.isNew, (part: P) => part.isMedia];
  for (const isDropped of [...(culprit?.isMedia ? media : []), (part: P) => part.isNew && !isLast(part)]) {
    if (await drop(isDropped)) return cureWith(kept);
  }
  if (mayShrink) return { fits: undefined };
  return (await drop((part) => !isLast(part))) || (await drop(isLast)) ? cureWith(kept) : undefined;
}

/** Halves what is refused, the new from the old first, until it is one part or both its halves are accepted. */
async function narrow<P extends Part>(parts: readonly P[], accepts: Accepts<P>) {
  let refused = parts;
  while (refused.length > 1) {
    const firstNew = refused.findIndex((part) => part.isNew);
    const middle = firstNew > 0 ? firstNew : refused.length >> 1;
    const [older, newer] = [refused.slice(0, middle), refused.slice(middle)];
    if (!(await accepts(newer))) refused = newer;
    else if (!(await accepts(older))) refused = older;
    else return { refused, fits: Math.max(tokensOf(older), tokensOf(newer)) };
  }
  return { refused, fits: undefined };
}

/** The parts without their oldest images and files, if that is accepted. Half go at once, to leave room for more. */
async function withFewerMedia<P extends Part>(parts: readonly P[], refused: readonly P[], accepts: Accepts<P>) {
  const media = parts.filter((part) => part.isMedia);
  const tooMany = refused.filter((part) => part.isMedia).length;
  const fresh = media.filter((part) => part.isNew).length;
  const most = Math.max(tooMany >> 1, fresh < tooMany ? fresh : 0);
  for (const count of new Set(tooMany > 0 ? [most, most >> 1, 0] : [])) {
    const dropped = new Set(media.slice(0, media.length - count));
    const rest = parts.filter((part) => !dropped.has(part));
    if (await accepts(rest)) return rest;
  }
  return undefined;
}
