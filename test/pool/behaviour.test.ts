import { describe } from "vitest";
import { testPool } from "./behaviour/suite.js";
import { LOCAL_STORES } from "./stores.js";

describe.concurrent("a pool on sqlite", () => testPool(LOCAL_STORES.sqlite));
