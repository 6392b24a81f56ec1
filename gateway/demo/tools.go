package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "mcpgate-demo", Version: "1.0.0"}, nil)
	mcp.AddTool(server, echoTool, echo)
	mcp.AddTool(server, searchTool, search)
	mcp.AddTool(server, countTool, count)
	return server
}

var readOnly = &mcp.ToolAnnotations{ReadOnlyHint: true}

var echoTool = &mcp.Tool{
	Name:        "echo",
	Description: "Says the text back.",
	Annotations: readOnly,
	InputSchema: json.RawMessage(`{
		"type": "object",
		"properties": {
			"text": {"type": "string", "maxLength": 100000, "description": "What to say"}
		},
		"required": ["text"]
	}`),
}

type echoInput struct {
	Text string `json:"text"`
}

func echo(_ context.Context, _ *mcp.CallToolRequest, in echoInput) (*mcp.CallToolResult, any, error) {
	return text(in.Text), nil, nil
}

var searchTool = &mcp.Tool{
	Name:        "search",
	Description: "Finds planets and moons of the Solar System by name or by a word that describes them.",
	Annotations: readOnly,
	InputSchema: json.RawMessage(`{
		"type": "object",
		"properties": {
			"query": {"type": "string", "maxLength": 200, "description": "A name or a word, such as ocean"},
			"kind": {"type": "string", "enum": ["any", "planet", "moon"], "default": "any"},
			"limit": {"type": "integer", "minimum": 1, "maximum": 10, "default": 5}
		},
		"required": ["query"]
	}`),
}

type searchInput struct {
	Query string `json:"query"`
	Kind  string `json:"kind"`
	Limit int    `json:"limit"`
}

var worlds = []struct{ name, kind, about string }{
	{"Mercury", "planet", "the smallest planet, and the closest to the Sun"},
	{"Venus", "planet", "the hottest planet, under clouds of sulphuric acid"},
	{"Earth", "planet", "a rocky planet, most of it covered by ocean"},
	{"Mars", "planet", "a cold desert with the volcano Olympus Mons"},
	{"Jupiter", "planet", "the largest planet, a gas giant with a storm centuries old"},
	{"Saturn", "planet", "a gas giant with bright rings of ice"},
	{"Uranus", "planet", "an ice giant that spins on its side"},
	{"Neptune", "planet", "an ice giant with the fastest winds of any planet"},
	{"Io", "moon", "a moon of Jupiter with hundreds of active volcanoes"},
	{"Europa", "moon", "a moon of Jupiter with an ocean under its ice"},
	{"Titan", "moon", "a moon of Saturn with lakes of methane"},
	{"Enceladus", "moon", "a moon of Saturn that sprays its ocean into space"},
}

func search(_ context.Context, _ *mcp.CallToolRequest, in searchInput) (*mcp.CallToolResult, any, error) {
	var found []string
	for _, world := range worlds {
		line := world.name + ": " + world.about
		if (in.Kind == "any" || in.Kind == world.kind) && strings.Contains(strings.ToLower(line), strings.ToLower(in.Query)) {
			found = append(found, line)
		}
	}
	if len(found) == 0 {
		return text("Nothing matches. Try ocean, ice or volcano."), nil, nil
	}
	return text(strings.Join(found[:min(len(found), in.Limit)], "\n")), nil, nil
}

var countTool = &mcp.Tool{
	Name:        "count",
	Description: "Counts slowly, and reports each step as progress.",
	Annotations: readOnly,
	InputSchema: json.RawMessage(`{
		"type": "object",
		"properties": {
			"to": {"type": "integer", "minimum": 1, "maximum": 20, "default": 3},
			"pause_ms": {"type": "integer", "minimum": 0, "maximum": 2000, "default": 500, "description": "Milliseconds after each step"}
		}
	}`),
}

type countInput struct {
	To      int `json:"to"`
	PauseMs int `json:"pause_ms"`
}

func count(ctx context.Context, request *mcp.CallToolRequest, in countInput) (*mcp.CallToolResult, any, error) {
	for step := 1; step <= in.To; step++ {
		if token := request.Params.GetProgressToken(); token != nil {
			progress := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(step), Total: float64(in.To)}
			if err := request.Session.NotifyProgress(ctx, progress); err != nil {
				return nil, nil, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(time.Duration(in.PauseMs) * time.Millisecond):
		}
	}
	return text(fmt.Sprintf("Counted to %d.", in.To)), nil, nil
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}
