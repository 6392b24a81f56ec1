package command

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/gateway/demo"
)

func demoCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Runs the demo MCP server alone, with no gateway in front",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			address, err := startDemo(listen)
			if err != nil {
				return explainListenError(err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The demo server is at http://%s/mcp\n", address)
			<-ctx.Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "localhost:3000", "Address to listen on")
	return cmd
}

// startDemo serves the demo until the process ends, and returns where.
func startDemo(listen string) (address string, err error) {
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: demo.Handler(), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), nil
}

// printTour suggests what to try on the demo at endpoint. adminFlag is what
// the commands need to find this gateway, if anything.
func printTour(out io.Writer, endpoint, adminFlag string) {
	fmt.Fprintf(out, `
Behind it is a demo server with the tools echo, search and count.
Give that URL to any MCP client, or try these in another terminal:

  Call a tool
    curl %[1]s -H 'Content-Type: application/json' \
      -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":{"query":"ocean"}}}'

  Be refused, as a page on another site would be
    curl %[1]s -H 'Content-Type: application/json' -H 'Origin: https://example.com' \
      -d '{"jsonrpc":"2.0","id":2,"method":"tools/list"}'

  Read the limits in a browser
    %[1]s/limits

  Examine it, see what it has done, and switch it off and on
    %[2]s mcp doctor %[1]s --call count
    %[2]s mcp status%[3]s
    %[2]s mcp off%[3]s
    %[2]s mcp on%[3]s

Each call is logged below. Ctrl+C stops the gateway.

`, endpoint, invocation(), adminFlag)
}

// invocation is what to type to run this program again.
func invocation() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./deploy/mcpgate"
	}
	return os.Args[0]
}
