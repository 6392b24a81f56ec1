package command

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/config"
)

const (
	// proxyGrace is how long calls in flight may go on after a signal.
	proxyGrace = 10 * time.Second
	// redisVariable carries --redis to the handler, so that the configuration
	// which the admin API serves holds a placeholder and no password.
	redisVariable = "MCPGATE_PROXY_REDIS"
	anyLocalPort  = "127.0.0.1:0"
)

// proxy is a gateway configured by flags.
type proxy struct {
	settings      config.Gateway
	listen, redis string
	demo          bool
}

func proxyCommand() *cobra.Command {
	var p proxy
	cmd := &cobra.Command{
		Use:   "proxy (--to <upstream> | --demo)",
		Short: "Runs a gateway with no config file",
		Long: `Runs a gateway with the default checks and limits, on plain HTTP. For HTTPS,
keys or other limits, write a Caddyfile and use the run command.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return p.run(cmd.OutOrStdout()) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&p.settings.Upstreams, "to", nil, "MCP server: host:port, a URL or unix//path; repeat it for replicas")
	flags.BoolVar(&p.demo, "demo", false, "Put a small demo server behind the gateway")
	flags.StringVar(&p.listen, "listen", "localhost:8080", "Address to listen on")
	flags.StringSliceVar(&p.settings.Hosts, "hosts", nil, "Names that clients may call, in place of localhost and IP addresses")
	flags.StringVar(&p.redis, "redis", "", "URL of a Redis to share counters in; needs --name")
	flags.StringVar(&p.settings.Name, "name", "", "Name of the gateway, which scopes its counters in Redis")
	return cmd
}

// run returns only if the gateway cannot start; Caddy ends the process on a signal.
func (p *proxy) run(out io.Writer) error {
	if err := p.completeSettings(); err != nil {
		return err
	}
	listen, err := vacant(p.listen)
	if err != nil {
		return explainListenError(err)
	}
	admin, err := vacantAdmin()
	if err != nil {
		return err
	}
	caddy.TrapSignals()
	if err := caddy.Run(p.caddyConfig(listen, admin)); err != nil {
		return err
	}

	endpoint, adminFlag := "http://"+callable(listen)+"/mcp", ""
	fmt.Fprintf(out, "The gateway is at %s\n", endpoint)
	if admin != caddy.DefaultAdminListen {
		adminFlag = " --address " + admin
		fmt.Fprintf(out, "The admin address %s is taken, so commands for this gateway need%s\n", caddy.DefaultAdminListen, adminFlag)
	}
	if p.demo {
		printTour(out, endpoint, adminFlag)
	}
	select {}
}

// completeSettings checks the flags, and adds Redis and the demo server.
func (p *proxy) completeSettings() error {
	switch {
	case p.demo == (len(p.settings.Upstreams) > 0):
		return errors.New("name one thing to put behind the gateway: --to localhost:3000 for your server, or --demo")
	case p.redis != "" && p.settings.Name == "":
		return errors.New("--redis needs --name, so that unrelated stacks never share counters")
	case p.redis != "":
		p.settings.Redis = &config.Redis{URL: p.redis}
	}
	resolved, err := p.settings.Resolve(func(placeholder string) (string, error) {
		return caddy.NewReplacer().ReplaceOrErr(placeholder, true, true)
	})
	if err != nil {
		return err
	}
	if err := resolved.Validate(); err != nil {
		return err
	}
	if resolved.Redis != nil {
		p.settings.Redis.URL = "{env." + redisVariable + "}"
		if err := os.Setenv(redisVariable, resolved.Redis.URL); err != nil {
			return err
		}
	}
	if p.demo {
		address, err := startDemo(anyLocalPort)
		p.settings.Upstreams, p.settings.LimitsPage = []string{address}, true
		return err
	}
	return nil
}

func (p *proxy) caddyConfig(listen, admin string) *caddy.Config {
	var route caddyhttp.Route
	route.HandlersRaw = append(route.HandlersRaw, caddyconfig.JSONModuleObject(p.settings, "handler", "mcp_gateway", nil))
	app := caddyhttp.App{
		GracePeriod: caddy.Duration(proxyGrace),
		Servers: map[string]*caddyhttp.Server{"mcp": {
			Listen:    []string{listen},
			Protocols: []string{"h1"},
			AutoHTTPS: &caddyhttp.AutoHTTPSConfig{Disabled: true},
			Routes:    caddyhttp.RouteList{route},
		}},
	}
	return &caddy.Config{
		Admin: &caddy.AdminConfig{Listen: admin, Config: &caddy.ConfigSettings{Persist: new(false)}},
		// The gateway's own lines, and of Caddy's only the warnings.
		Logging: &caddy.Logging{Logs: map[string]*caddy.CustomLog{
			"default": {BaseLog: caddy.BaseLog{Level: "WARN"}, Exclude: []string{"http.handlers.mcp_gateway"}},
			"gateway": {Include: []string{"http.handlers.mcp_gateway"}},
		}},
		AppsRaw: caddy.ModuleMap{"http": caddyconfig.JSON(app, nil)},
	}
}

// vacant returns address, with a real port in place of 0, if nothing listens
// there. Caddy would not notice: it shares a busy port with another Caddy, and
// each then gets some of the connections.
func vacant(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	host, _, _ := net.SplitHostPort(address)
	return net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), nil
}

// vacantAdmin returns Caddy's admin address, or another if that one answers already.
func vacantAdmin() (string, error) {
	address, err := caddy.ParseNetworkAddress(caddy.DefaultAdminListen)
	if err != nil {
		return "", fmt.Errorf("CADDY_ADMIN is not an address; write one like localhost:2019: %w", err)
	}
	if conn, err := net.DialTimeout(address.Network, address.JoinHostPort(0), time.Second); err == nil {
		_ = conn.Close()
		return vacant(anyLocalPort)
	}
	return caddy.DefaultAdminListen, nil
}

func explainListenError(err error) error {
	return fmt.Errorf("%w; choose a free address with --listen, like localhost:8081", err)
}

// callable turns an address that means every interface into one to call.
func callable(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if address, _ := netip.ParseAddr(host); host == "" || address.IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}
