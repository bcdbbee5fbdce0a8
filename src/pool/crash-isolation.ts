/** After this many tries that came to nothing, the application's code does not get another. */
export const MAX_TRIES = 5;

const ROOM = 64;

/** A lane's place in the line. */
export interface Ticket {
  isAdmitted: boolean;
  leave(): void;
}

/**
 * A worker's death counts against every lane that was at work on it. So that no run is ended for the deaths that
 * another caused, lanes with two against them run in small groups, and those with more run alone.
 */
export class CrashIsolation {
  readonly #line = new Map<Ticket, { share: number; onAdmitted(): void }>();

  /** Lines a lane up that has been tried `count` times. `onAdmitted` is called when its turn comes. */
  enter(count: number, onAdmitted: () => void): Ticket {
    if (count < 2) return { isAdmitted: true, leave() {} };
    const ticket: Ticket = { isAdmitted: false, leave: () => this.#line.delete(ticket) && this.#admit() };
    this.#line.set(ticket, { share: count === 2 ? 1 : ROOM, onAdmitted });
    this.#admit();
    return ticket;
  }

  #admit(): void {
    let room = ROOM;
    for (const [ticket, { share, onAdmitted }] of this.#line) {
      room -= share;
      if (room < 0) return;
      if (ticket.isAdmitted) continue;
      ticket.isAdmitted = true;
      onAdmitted();
    }
  }
}
