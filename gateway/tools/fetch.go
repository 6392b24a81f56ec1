package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	lastLegacyRevision = "2025-11-25"

	// These bound one fetch, over all its pages.
	maxPages     = 1000
	maxListBytes = 32 << 20
	fetchTimeout = 30 * time.Second
)

// fetched is what one visit to the upstream found.
type fetched struct {
	tools     []definition
	revision  string
	announces bool // it sends list_changed
}

// fetch lists every tool in a session of its own, which it then ends. An empty
// revision is the newest that the upstream speaks.
func fetch(ctx context.Context, transport http.RoundTripper, revision string) (fetched, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	client := newClient(mcp.ClientOptions{})
	if err := mcp.AddSendingCustomMethod[*listParams, *rawResult](client, rawListMethod); err != nil {
		return fetched{}, err
	}
	link := newLink(ctx, transport, nil)
	session, err := link.connect(client, revision)
	if err != nil {
		link.cut()
		return fetched{}, forLog(err)
	}
	defer session.Close()
	defer link.cut()

	tools, err := listAll(ctx, session)
	if err != nil {
		return fetched{}, forLog(err)
	}
	return fetched{tools: tools, revision: session.InitializeResult().ProtocolVersion, announces: announcesChanges(session)}, nil
}

func listAll(ctx context.Context, session *mcp.ClientSession) ([]definition, error) {
	var tools []definition
	cursor, size, visited := "", 0, map[string]bool{}
	for range maxPages {
		result, err := mcp.CallCustomMethod[*listParams, *rawResult](ctx, session, rawListMethod, &listParams{Cursor: cursor})
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound && cursor == "" {
			return nil, nil // a server of prompts or resources only
		} else if err != nil {
			return nil, err
		}
		if size += len(result.raw); size > maxListBytes {
			return nil, fmt.Errorf("the list of tools is over %d MiB", maxListBytes>>20)
		}
		listed, err := readPage(result.raw)
		if err != nil {
			return nil, err
		}
		tools = append(tools, listed.tools...)

		if cursor, err = result.nextCursor(); err != nil {
			return nil, err
		} else if cursor == "" {
			return tools, nil
		} else if visited[cursor] {
			return nil, errors.New("the pages of the list of tools form a loop")
		}
		visited[cursor] = true
	}
	return nil, fmt.Errorf("the list of tools has over %d pages", maxPages)
}

type listParams struct {
	mcp.ParamsBase
	Cursor string `json:"cursor,omitempty"`
}

// rawResult is a result as the upstream wrote it.
type rawResult struct {
	mcp.ResultBase
	raw []byte
}

func (r *rawResult) UnmarshalJSON(raw []byte) error {
	r.raw = bytes.Clone(raw)
	return nil
}

func (r *rawResult) nextCursor() (string, error) {
	var paged struct {
		NextCursor string `json:"nextCursor"`
	}
	err := json.Unmarshal(r.raw, &paged, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return paged.NextCursor, err
}

// sdkDetail matches what the SDK's errors should not pass on: session ids, and
// the names that link stands in for the real ones.
var sdkDetail = regexp.MustCompile(` \(session ID: \S*\)| IDs ".*|\w+ "` + placeholderURL + `": |` + rawPrefix)

// forLog returns err as a bounded text that names no session.
func forLog(err error) error {
	return fmt.Errorf("%.500s", sdkDetail.ReplaceAllString(err.Error(), ""))
}
