import { internalsOf, type Session } from "../core/session.js";
import { statusOf } from "../core/state/status.js";
import { mergeHeads, readHeads } from "./heads.js";
import type { Notices } from "./notice.js";

/** Publishes a held session to those who watch it. Until the first `show` it costs nothing. */
export class Feed {
  /** There from the first `show`. */
  #hold: string | undefined;
  #position = 0;

  constructor(
    private readonly session: Session,
    private readonly notices: Notices,
  ) {}

  get isOn(): boolean {
    return this.#hold !== undefined;
  }

  /** Publishes how the lanes stand, at its place among their events, and from then on every event. */
  async show(): Promise<void> {
    const stored = await readHeads(this.session);
    const { log, events, journals } = internalsOf(this.session);
    // Nothing is awaited from here on, so the heads hold all that happened before the next event, and no more.
    const live = (journals?.() ?? []).map(({ lane, state, streaming }) => {
      return { ...statusOf(lane, state), streaming: state.operation?.step ? streaming : "" };
    });
    const lanes = mergeHeads(stored, live);
    const hold = this.#hold ?? log.newId();
    log.writer.afterCommit(() =>
      this.notices.publish(log.id, { type: "heads", hold, position: this.#position, lanes }),
    );
    if (this.isOn) return;
    this.#hold = hold;
    events.subscribe((event) => {
      // The end of a harness is not the end of its session, which the next holder goes on with.
      if (event.type === "close" || event.type === "fault") return;
      this.notices.publish(log.id, { type: "event", hold, position: this.#position++, event });
    });
  }
}
