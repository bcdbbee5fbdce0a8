export { openRpcDocument } from "../rpc/protocol/openrpc.js";
export { type RpcOptions, type RpcServer, serveRpc } from "../rpc/server.js";
