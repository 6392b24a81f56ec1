package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	resourcePath = "/.well-known/oauth-protected-resource"
	issuerPath   = "/.well-known/oauth-authorization-server"
	openIDPath   = "/.well-known/openid-configuration"

	resourceFix = "name the URL that clients call, as in oauth <issuer> { resource <url> }, or in the server's own OAuth settings."
)

// metadata holds what matters here of RFC 9728's document, or of RFC 8414's.
type metadata struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
	Issuer               string   `json:"issuer"`
}

// checkOAuth reads the discovery paths as clients do, some of them before any 401.
func (e *exam) checkOAuth(ctx context.Context) error {
	stranger, err := e.send(ctx, e.greeting.withoutCredentials())
	if err != nil {
		return err
	}
	if named := metadataURL(stranger); named != nil {
		return e.checkChallenge(ctx, named)
	}

	for _, path := range e.discoveryPaths() {
		answer, found, err := e.fetchMetadata(ctx, &url.URL{Path: path})
		switch {
		case err != nil:
			return err
		case found != nil:
			return e.checkOffer(ctx, stranger, path, found)
		case answer.StatusCode == http.StatusOK || answer.StatusCode >= http.StatusInternalServerError:
			e.fault(fmt.Sprintf("%s gets %s, which is not metadata, and clients that look there fail on it.", path, answer), "answer 404 there, as mcp_gateway does.")
			return nil
		}
	}
	e.ok("No OAuth metadata is offered, so no client is sent to sign in.")
	return nil
}

func (e *exam) discoveryPaths() []string {
	own := strings.TrimSuffix(e.endpoint.Path, "/")
	return slices.Compact([]string{resourcePath + own, resourcePath, issuerPath + own, issuerPath, openIDPath + own, openIDPath, own + openIDPath})
}

// fetchMetadata asks the endpoint's host for the path of u, whatever host u names.
func (e *exam) fetchMetadata(ctx context.Context, u *url.URL) (*reply, *metadata, error) {
	here := &url.URL{Scheme: e.endpoint.Scheme, Host: e.endpoint.Host, Path: u.Path, RawQuery: u.RawQuery}
	answer, err := e.send(ctx, request{method: http.MethodGet}.at(here).withoutCredentials().with("Accept", "application/json"))
	if err != nil {
		return nil, nil, err
	}
	var found metadata
	if answer.StatusCode == http.StatusOK && json.Unmarshal(answer.body, &found) == nil && found.Resource+found.Issuer != "" {
		return answer, &found, nil
	}
	return answer, nil, nil
}

var resourceMetadata = regexp.MustCompile(`(?i)\bresource_metadata\s*=\s*"?([^",\s]+)`)

// metadataURL returns where a 401 sends clients, or nil.
func metadataURL(answer *reply) *url.URL {
	match := resourceMetadata.FindStringSubmatch(strings.Join(answer.Header.Values("WWW-Authenticate"), ","))
	if match == nil {
		return nil
	}
	named, _ := url.Parse(match[1])
	return named
}

func (e *exam) checkChallenge(ctx context.Context, named *url.URL) error {
	switch {
	case e.isOwn(named):
	case named.Scheme == "https":
		e.note("The 401 points to metadata on another host, which is not fetched: "+shown(named)+".", "")
		return nil
	default:
		e.fault("The 401 points to metadata at "+shown(named)+", which looks like the server's address behind its proxy.", resourceFix)
		return nil
	}
	answer, found, err := e.fetchMetadata(ctx, named)
	switch {
	case err != nil:
		return err
	case found == nil:
		e.fault(fmt.Sprintf("The 401 points to %s, which gets %s and no metadata.", shown(named), answer), "if the server does its own OAuth, add oauth upstream to the gateway.")
	default:
		e.checkResource(found)
	}
	return nil
}

// checkOffer judges metadata that no challenge pointed to.
func (e *exam) checkOffer(ctx context.Context, stranger *reply, path string, found *metadata) error {
	if stranger.admitted() {
		// Where sign-in is optional, a token that nobody issued is still refused.
		bearer, err := e.send(ctx, e.greeting.withoutCredentials().with("Authorization", "Bearer "+clientName))
		if err != nil {
			return err
		}
		if bearer.admitted() {
			e.fault("The endpoint needs no sign-in, but "+path+" offers OAuth metadata, on which some clients start one.",
				"answer 404 there, as mcp_gateway does without an oauth setting.")
			return nil
		}
	}
	if found.Resource == "" {
		e.ok("Clients sign in at " + excerpt(found.Issuer) + ".")
	} else {
		e.checkResource(found)
	}
	return nil
}

func (e *exam) checkResource(found *metadata) {
	resource, err := url.Parse(found.Resource)
	mismatch := "The metadata is for the resource " + excerpt(found.Resource) + ", so clients that call this URL refuse it."
	switch {
	case len(found.AuthorizationServers) == 0:
		e.fault("The metadata names no authorization server.", "list the issuer in authorization_servers.")
	case err == nil && e.isOwn(resource) && strings.HasPrefix(e.endpoint.Path+"/", strings.TrimSuffix(resource.Path, "/")+"/"):
		e.ok("Clients sign in at " + excerpt(found.AuthorizationServers[0]) + ".")
	case err == nil && resource.Scheme == "https" && isLoopback(e.endpoint.Hostname()):
		e.note(mismatch, "That is right if it is the public URL; examine that one too.")
	default:
		e.fault(mismatch, resourceFix)
	}
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}
