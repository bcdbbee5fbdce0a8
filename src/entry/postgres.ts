export { postgresStorage } from "../adapters/storage/postgres/storage.js";
