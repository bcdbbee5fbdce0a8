"""Anthropic's API on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Anthropic(BaseHTTPRequestHandler):
    """Asks for a refund, and then says that it is done."""

    def do_POST(self):
        is_first = len(json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]) == 1
        if not is_first:
            self.server.has_result.set()
            self.server.may_finish.wait(60)
        call = {"type": "tool_use", "id": "toolu_1", "name": "issue_refund", "input": {}}
        arguments = {"type": "input_json_delta", "partial_json": '{"order": "1042"}'}
        block, delta = (
            (call, arguments) if is_first else ({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."})
        )
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for name, fields in [
            ("message_start", {"message": {"usage": {"input_tokens": 1, "output_tokens": 1}}}),
            ("content_block_start", {"index": 0, "content_block": block}),
            ("content_block_delta", {"index": 0, "delta": delta}),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": {"stop_reason": "tool_use" if is_first else "end_turn"}, "usage": {}}),
            ("message_stop", {}),
        ]:
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def provider():
    """Gives the server, with the variables that lead to it as `env`. Clear `may_finish` to hold back its last reply."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Anthropic) as server:
        server.env = {"ANTHROPIC_API_KEY": "test-key", "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        server.has_result, server.may_finish = threading.Event(), threading.Event()
        server.may_finish.set()
        # A client that was killed is no fault.
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.may_finish.set()
            server.shutdown()
