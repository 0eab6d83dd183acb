// The Go SDK's client, on each transport and in each era, against each kind of Go SDK server.
package interop

import (
	"context"
	"iter"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	legacy   = "2025-11-25"
	modern   = "2026-07-28"
	patience = time.Minute
)

func streamable() mcp.Transport {
	return &mcp.StreamableClientTransport{Endpoint: os.Getenv("GATEWAY_URL") + "/mcp"}
}

func sse() mcp.Transport {
	return &mcp.SSEClientTransport{Endpoint: os.Getenv("GATEWAY_URL") + "/sse"}
}

func stdio() mcp.Transport {
	gateway := exec.Command(os.Getenv("TRUNKLINE"), "serve", "--stdio", "--config", "gateway.yaml")
	return &mcp.CommandTransport{Command: gateway, TerminateDuration: patience}
}

func TestLegacyOverStreamableHTTP(t *testing.T) { exercise(t, streamable(), legacy) }
func TestModernOverStreamableHTTP(t *testing.T) { exercise(t, streamable(), modern) }
func TestLegacyOverSSE(t *testing.T)            { exercise(t, sse(), legacy) }
func TestLegacyOverStdio(t *testing.T)          { exercise(t, stdio(), legacy) }
func TestModernOverStdio(t *testing.T)          { exercise(t, stdio(), modern) }

func exercise(t *testing.T, transport mcp.Transport, revision string) {
	progress := make(chan any, 16)
	client := mcp.NewClient(&mcp.Implementation{Name: t.Name(), Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, ask *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": ask.Params.Message + "王"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, step *mcp.ProgressNotificationClientRequest) {
			progress <- step.Params.ProgressToken
		},
		// With this handler, a modern client holds subscriptions/listen open beside its calls.
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	succeed(t, err)
	defer func() { succeed(t, session.Close()) }()
	equal(t, session.InitializeResult().ProtocolVersion, revision)

	for _, server := range []string{"stdio", "sse", "stateful", "stateless"} {
		t.Run(server+" tool", func(t *testing.T) {
			name := server + "__greet"
			tool := find(t, session.Tools(ctx, nil), func(tool *mcp.Tool) bool { return tool.Name == name })
			equal(t, tool.Annotations.ReadOnlyHint, true)

			call := &mcp.CallToolParams{Name: name, Arguments: map[string]any{"name": "李"}}
			call.SetProgressToken(server)
			result, err := session.CallTool(ctx, call)
			succeed(t, err)
			equal(t, result.StructuredContent, map[string]any{"text": "你好，李"})
			select {
			case token := <-progress:
				equal(t, token, server)
			case <-ctx.Done():
				t.Fatal("no progress arrived")
			}
		})
		t.Run(server+" elicitation", func(t *testing.T) {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: server + "__interview"})
			succeed(t, err)
			equal(t, result.StructuredContent, map[string]any{"text": "欢迎，贵姓？王"})
		})
		t.Run(server+" resource", func(t *testing.T) {
			uri := server + "+inn://menu"
			find(t, session.Resources(ctx, nil), func(resource *mcp.Resource) bool { return resource.URI == uri })
			result, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri})
			succeed(t, err)
			equal(t, result.Contents, []*mcp.ResourceContents{{URI: uri, Text: "茶"}})
		})
		t.Run(server+" prompt", func(t *testing.T) {
			get := &mcp.GetPromptParams{Name: server + "__toast", Arguments: map[string]string{"name": "张"}}
			result, err := session.GetPrompt(ctx, get)
			succeed(t, err)
			equal(t, result.Messages, []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "敬张"}}})
		})
	}
}

func find[T any](t *testing.T, items iter.Seq2[*T, error], wanted func(*T) bool) *T {
	t.Helper()
	for item, err := range items {
		succeed(t, err)
		if wanted(item) {
			return item
		}
	}
	t.Fatal("not listed")
	return nil
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}
