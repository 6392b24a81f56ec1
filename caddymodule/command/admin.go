package command

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

// admin is the way to one running gateway.
type admin struct {
	address, gateway string
}

// adminFlags gives cmd, and the commands under it, the flags that name a
// running gateway.
func adminFlags(cmd *cobra.Command) *admin {
	a := &admin{}
	cmd.PersistentFlags().StringVar(&a.address, "address", "", "Address of Caddy's admin API, if not the default")
	cmd.PersistentFlags().StringVar(&a.gateway, "gateway", "", "Name of the gateway, if Caddy runs several")
	return a
}

// call sends request as JSON to a path under /mcp, and decodes the answer
// into reply. Either may be nil.
func (a *admin) call(method, path string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	address := cmp.Or(a.address, caddy.DefaultAdminListen)
	uri := "/mcp" + path + "?" + url.Values{"gateway": {a.gateway}}.Encode()
	response, err := caddycmd.AdminAPIRequest(address, method, uri, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
	if err != nil {
		return explainAdminError(address, err)
	}
	defer response.Body.Close()
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// explainAdminError digs the gateway's own sentence out of Caddy's error text.
func explainAdminError(address string, err error) error {
	if strings.HasPrefix(err.Error(), "performing request") {
		return fmt.Errorf("no admin API answers at %s; start the gateway, or name it with --address (%w)", address, err)
	}
	var refusal struct {
		Error string `json:"error"`
	}
	if _, rest, ok := strings.Cut(err.Error(), "{"); ok && json.Unmarshal([]byte("{"+rest), &refusal) == nil && refusal.Error != "" {
		return errors.New(refusal.Error)
	}
	return err
}
