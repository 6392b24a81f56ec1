// Command mcpgate is standard Caddy with the mcp_gateway module built in.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/mcpgate/mcpgate/caddymodule"
)

func main() {
	caddycmd.Main()
}
