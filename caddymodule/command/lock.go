package command

import (
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/tools"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

func lockCommand() *cobra.Command {
	var (
		to, host string
		headers  []string
		check    bool
	)
	cmd := &cobra.Command{
		Use:   "lock --to <upstream> [--check] <file>",
		Short: "Records a server's tools in a lock file, or checks them against it",
		Long: `Writes the definition of every tool that the server lists to a lock file.
A gateway with "tools { lock <file> }" hides each tool that is new or differs
from it, and reads the file again on reload.

With --check nothing is written: it prints what changed, and exits 1 if anything did.`,
		Example: `  mcpgate mcp lock --to localhost:3000 tools.lock
  mcpgate mcp lock --to https://mcp.example.com/mcp --header "Authorization: Bearer $TOKEN" --check tools.lock`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			transport, err := lockTransport(to, host, headers)
			if err != nil {
				return err
			}
			current, err := tools.FetchLock(cmd.Context(), transport)
			if err != nil {
				return fmt.Errorf("cannot list the server's tools; check --to, and whether it needs --header or --host: %s", tools.Visible(err.Error()))
			}
			if check {
				return checkLock(cmd.OutOrStdout(), args[0], current)
			}
			return writeLock(cmd.OutOrStdout(), args[0], current)
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "The server: host:port, a URL or unix//path; without a path it is called at /mcp")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, `A header to send, as "Name: value"; may be repeated`)
	cmd.Flags().StringVar(&host, "host", "", "The Host to send, if not the server's own")
	cmd.Flags().BoolVar(&check, "check", false, "Print what changed and exit 1, instead of writing")
	_ = cmd.MarkFlagRequired("to")
	return cmd
}

func checkLock(out io.Writer, path string, current *tools.Lock) error {
	locked, err := tools.ReadLock(path)
	if err != nil {
		return err
	}
	if diff := locked.Diff(current); diff != "" {
		fmt.Fprint(out, diff)
		return fmt.Errorf("the server's tools differ from %s; to approve them, run this again without --check", path)
	}
	fmt.Fprintf(out, "The server's tools match %s.\n", path)
	return nil
}

// writeLock also shows what is being approved, if it replaces an earlier lock.
func writeLock(out io.Writer, path string, current *tools.Lock) error {
	if locked, err := tools.ReadLock(path); err == nil {
		fmt.Fprint(out, locked.Diff(current))
	}
	if err := current.Write(path); err != nil {
		return err
	}
	fmt.Fprintf(out, "Wrote %s. Tools locked: %d.\n", path, current.Len())
	return nil
}

func lockTransport(to, host string, headerLines []string) (http.RoundTripper, error) {
	parsed, err := parseRequestHeaders(headerLines)
	if err != nil {
		return nil, err
	}
	var headers []config.Header
	for name, values := range parsed {
		for _, value := range values {
			headers = append(headers, config.Header{Name: name, Value: value})
		}
	}
	return upstream.Direct(to, host, headers)
}
