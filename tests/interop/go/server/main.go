// Command server is an MCP server made with the Go SDK. It serves stdio, or with -http a stateful
// (legacy), a stateless (modern) and an HTTP+SSE endpoint.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type guest struct {
	Name string `json:"name"`
}

type greeting struct {
	Text string `json:"text"`
}

func greet(ctx context.Context, call *mcp.CallToolRequest, in guest) (*mcp.CallToolResult, greeting, error) {
	var err error
	if token := call.Params.GetProgressToken(); token != nil {
		err = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 1})
	}
	return nil, greeting{"你好，" + in.Name}, err
}

// interview asks with input_required, which the SDK turns into a request for a legacy caller.
func interview(_ context.Context, call *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
	if answer, ok := call.Params.InputResponses["guest"].(*mcp.ElicitResult); ok {
		return nil, greeting{fmt.Sprint(call.Params.RequestState, answer.Content["name"])}, nil
	}
	form := &mcp.ElicitParams{
		Message: "贵姓？",
		RequestedSchema: map[string]any{
			"type":       "object",
			"properties": map[string]any{"name": map[string]any{"type": "string"}},
		},
	}
	return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"guest": form}, RequestState: "欢迎，"}, nil, nil
}

func menu(_ context.Context, read *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: read.Params.URI, Text: "茶"}}}, nil
}

func toast(_ context.Context, get *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	text := &mcp.TextContent{Text: "敬" + get.Params.Arguments["name"]}
	return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: text}}}, nil
}

func newServer(*http.Request) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "host", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, greet)
	mcp.AddTool(server, &mcp.Tool{Name: "interview"}, interview)
	server.AddResource(&mcp.Resource{Name: "menu", URI: "inn://menu"}, menu)
	server.AddPrompt(&mcp.Prompt{Name: "toast", Arguments: []*mcp.PromptArgument{{Name: "name"}}}, toast)
	return server
}

func serveHTTP() error {
	routes := http.NewServeMux()
	routes.Handle("/stateful", mcp.NewStreamableHTTPHandler(newServer, nil))
	routes.Handle("/stateless", mcp.NewStreamableHTTPHandler(newServer, &mcp.StreamableHTTPOptions{Stateless: true}))
	routes.Handle("/sse", mcp.NewSSEHandler(newServer, nil))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	log.Printf("Listening: http://%s", listener.Addr())
	return http.Serve(listener, routes)
}

func main() {
	overHTTP := flag.Bool("http", false, "serve HTTP on a free port")
	flag.Parse()
	if *overHTTP {
		log.Fatal(serveHTTP())
	}
	if err := newServer(nil).Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
