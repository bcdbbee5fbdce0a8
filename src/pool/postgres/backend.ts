import type { Backend } from "../backend.js";

export async function openPostgresBackend(_url: string, _worker?: object): Promise<Backend> {
  throw new Error("The PostgreSQL backend is being replaced.");
}
