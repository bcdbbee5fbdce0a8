import type { BelayError } from "../ports/index.js";
import type { Suspension } from "../session/records.js";

// What the parts of the loop throw to hand control back to loop/operate.ts. None of them leaves the harness.

/** The operation was aborted. `started` says whether the effect at hand had begun. */
export class Aborted {
  constructor(readonly started = false) {}
}

/** The operation must wait. */
export class Suspended {
  constructor(readonly suspension: Suspension) {}
}

/** The step failed for good. */
export class GaveUp {
  constructor(readonly error: BelayError) {}
}
