package caddymodule

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/mcpgate/mcpgate/gateway"
)

func init() { caddy.RegisterModule(adminAPI{}) }

// adminAPI serves the commands, under /mcp on Caddy's admin listener. The
// query parameter "gateway" names one if several run.
//
//	GET  /mcp/status  gives a [gateway.Status]
//	POST /mcp/switch  takes a [gateway.SwitchStatus]
//	     /mcp/keys, /mcp/accounts  are [gateway.Gateway.Keys]
type adminAPI struct{}

// CaddyModule implements [caddy.Module].
func (adminAPI) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.mcp", New: func() caddy.Module { return adminAPI{} }}
}

// Routes implements [caddy.AdminRouter].
func (adminAPI) Routes() []caddy.AdminRoute {
	return []caddy.AdminRoute{{Pattern: "/mcp/", Handler: caddy.AdminHandlerFunc(serveAdmin)}}
}

func serveAdmin(w http.ResponseWriter, r *http.Request) error {
	g, err := findGateway(r.URL.Query().Get("gateway"))
	if err != nil {
		return caddy.APIError{HTTPStatus: http.StatusNotFound, Err: err}
	}
	switch route := r.Method + " " + r.URL.Path; {
	case route == "GET /mcp/status":
		w.Header().Set("Content-Type", "application/json")
		return json.NewEncoder(w).Encode(g.Status())
	case route == "POST /mcp/switch":
		return throwSwitch(g, r)
	case !strings.HasPrefix(r.URL.Path, "/mcp/keys") && !strings.HasPrefix(r.URL.Path, "/mcp/accounts"):
		return caddy.APIError{HTTPStatus: http.StatusNotFound, Err: errors.New("there is no such route")}
	case g.Keys() == nil:
		return caddy.APIError{HTTPStatus: http.StatusConflict, Err: fmt.Errorf(`the gateway %q has no keys; add "keys file <path>" or "keys redis" to it`, g.Name())}
	}
	http.StripPrefix("/mcp", g.Keys()).ServeHTTP(w, r)
	return nil
}

func throwSwitch(g *gateway.Gateway, r *http.Request) error {
	var want gateway.SwitchStatus
	if err := json.NewDecoder(http.MaxBytesReader(nil, r.Body, 1<<10)).Decode(&want); err != nil {
		return caddy.APIError{HTTPStatus: http.StatusBadRequest, Err: err}
	}
	switch err := g.Switch(r.Context(), want.Off, want.RetryAfter); {
	case errors.Is(err, gateway.ErrOffInConfig):
		return caddy.APIError{HTTPStatus: http.StatusConflict, Err: err}
	case err != nil:
		return caddy.APIError{HTTPStatus: http.StatusServiceUnavailable, Err: err}
	}
	return nil
}

// findGateway returns the gateway of that name or, with no name, the only one.
func findGateway(name string) (*gateway.Gateway, error) {
	all := runningGateways()
	names := make([]string, len(all))
	for i, g := range all {
		if names[i] = g.Name(); names[i] == name || name == "" && len(all) == 1 {
			return g, nil
		}
	}
	switch {
	case len(all) == 0:
		return nil, errors.New("no mcp_gateway is running in this Caddy")
	case name == "":
		return nil, fmt.Errorf("several gateways are running; name one of: %s", strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("no gateway is named %q; name one of: %s", name, strings.Join(names, ", "))
}

var _ caddy.AdminRouter = adminAPI{}
