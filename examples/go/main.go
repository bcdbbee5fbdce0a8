// A host for Belay on a stock JSON-RPC library. It gives the agent a refund tool and streams the answer.
//
//	go run . "Refund order 1042" belay rpc --model anthropic/claude-sonnet-4-6
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"github.com/sourcegraph/jsonrpc2"
)

type object = map[string]any

// handle gets the server's requests and notifications, one at a time and in order.
func handle(_ context.Context, _ *jsonrpc2.Conn, req *jsonrpc2.Request) (any, error) {
	var params struct {
		Args           struct{ Order string }
		IdempotencyKey string
		Event          struct{ AssistantMessageEvent struct{ Type, Delta string } }
	}
	if err := json.Unmarshal(*req.Params, &params); err != nil {
		return nil, err
	}
	if req.Method == "tool/execute" {
		log.Printf("refunding order %q with key %s", params.Args.Order, params.IdempotencyKey)
		return object{"content": "Refunded in full."}, nil
	}
	if piece := params.Event.AssistantMessageEvent; piece.Type == "text_delta" {
		fmt.Print(piece.Delta)
	}
	return nil, nil
}

func run(prompt string, command []string) error {
	server := exec.Command(command[0], command[1:]...)
	server.Stderr = os.Stderr
	stdin, inErr := server.StdinPipe()
	stdout, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return err
	}
	defer server.Wait()

	ctx := context.Background()
	pipes := struct {
		io.Reader
		io.WriteCloser
	}{stdout, stdin}
	stream := jsonrpc2.NewBufferedStream(pipes, jsonrpc2.VSCodeObjectCodec{})
	conn := jsonrpc2.NewConn(ctx, stream, jsonrpc2.HandlerWithError(handle))
	defer conn.Close() // The server exits when its stdin closes.

	refund := object{
		"name":        "issue_refund",
		"description": "Refund an order in full",
		"parameters": object{
			"type":       "object",
			"properties": object{"order": object{"type": "string"}},
			"required":   []string{"order"},
		},
	}
	var opened struct{ Suspended []string }
	if err := conn.Call(ctx, "session/open", object{"sessionId": "go", "hostTools": []object{refund}}, &opened); err != nil {
		return err
	}
	for _, lane := range opened.Suspended {
		if err := conn.Call(ctx, "lane/resume", object{"sessionId": "go", "lane": lane}, nil); err != nil {
			return err
		}
	}
	var outcome struct {
		Status, Reason string
		Error          struct{ Message string }
	}
	if err := conn.Call(ctx, "lane/prompt", object{"sessionId": "go", "prompt": prompt}, &outcome); err != nil {
		return err
	}
	fmt.Println()
	if outcome.Status != "completed" {
		return fmt.Errorf("the run is %s: %s%s", outcome.Status, outcome.Reason, outcome.Error.Message)
	}
	return nil
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: go run . PROMPT belay rpc [OPTIONS]")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}
