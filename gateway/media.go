package gateway

import (
	"iter"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/message"
)

const acceptBoth = typeJSON + ", " + typeEvents

// checkFormPost refuses the types that a page can post to any origin unasked.
func (c *call) checkFormPost() *refusal {
	for _, value := range c.r.Header["Content-Type"] {
		switch name := mediaType(value); name {
		case "text/plain", "application/x-www-form-urlencoded", "multipart/form-data":
			return formPost.becausef("A body of type %s is not accepted; send Content-Type: application/json.", name)
		}
	}
	return nil
}

// checkContentType makes sure that the upstream reads the same text as we do.
// Some servers decode UTF-7 or inflate gzip when a header tells them to.
func (c *call) checkContentType() *refusal {
	if _, encoded := c.r.Header["Content-Encoding"]; encoded {
		return wrongType.because("An encoded body is not accepted; send it as it is, without Content-Encoding.")
	}
	values := c.r.Header["Content-Type"]
	if len(values) == 1 && values[0] == typeJSON {
		return nil
	}
	name, params, err := mime.ParseMediaType(strings.Join(values, ", "))
	if err != nil || name != typeJSON {
		return wrongType.because("The body must be JSON; send Content-Type: application/json, once.")
	}
	if charset, given := params["charset"]; given && !strings.EqualFold(charset, "utf-8") && !strings.EqualFold(charset, "utf8") {
		return wrongType.because("The body must be UTF-8; send it so, with charset=utf-8 or no charset.")
	}
	c.r.Header["Content-Type"] = jsonContent
	return nil
}

// accepts is what an Accept header says of MCP's two types.
type accepts struct {
	json, events           bool
	namesJSON, namesEvents bool
}

func parseAccept(header http.Header) accepts {
	values := header["Accept"]
	if len(values) == 1 && values[0] == acceptBoth {
		return accepts{true, true, true, true}
	}
	var a accepts
	a.json, a.namesJSON = acceptsType(header, typeJSON, "application/*")
	a.events, a.namesEvents = acceptsType(header, typeEvents, "text/*")
	return a
}

// acceptsType goes by the most specific range that covers a type. No range at all takes anything.
func acceptsType(header http.Header, name, family string) (takes, byName bool) {
	takes, specific := true, -1
	for r, weight := range mediaRanges(header) {
		rank := 0
		switch r {
		case name:
			rank = 3
		case family:
			rank = 2
		case "*/*", "*":
			rank = 1
		}
		if rank > specific {
			takes, specific = rank > 0 && weight > 0, rank
		}
	}
	return takes, takes && specific == 3
}

func (c *call) checkAccept() *refusal {
	c.accepts = parseAccept(c.r.Header)
	switch a := c.accepts; {
	case a.namesJSON && a.namesEvents:
		return nil
	case a.json || a.events:
		if c.g.cfg.Accept == config.AcceptRepair {
			return nil
		}
		// A request that is modern by its body alone is refused either way.
		if (message.Body{}).IsModern(c.r.Header) {
			return nil
		}
		if c.readForID(); c.modern {
			return nil
		}
	}
	return notAcceptable.because("Accept does not list the types that MCP replies in; send Accept: " + acceptBoth + ".")
}

// mediaRanges yields each range of an Accept header, with its weight.
func mediaRanges(header http.Header) iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		for item := range strings.SplitSeq(strings.Join(header["Accept"], ","), ",") {
			_, params, _ := mime.ParseMediaType(item)
			weight, err := strconv.ParseFloat(params["q"], 64)
			if err != nil {
				weight = 1
			}
			if name := mediaType(item); name != "" && !yield(name, weight) {
				return
			}
		}
	}
}

// mediaType returns a Content-Type without its parameters, in lower case.
func mediaType(value string) string {
	name, _, _ := strings.Cut(value, ";")
	return strings.ToLower(strings.TrimSpace(name))
}
