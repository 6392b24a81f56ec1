package command

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpgate/mcpgate/gateway/doctor"
)

func doctorCommand() *cobra.Command {
	var (
		options   doctor.Options
		headers   []string
		arguments string
	)
	cmd := &cobra.Command{
		Use:   "doctor <url>",
		Short: "Probes an MCP endpoint as clients would, and names each fault with its fix",
		Long: `Probes any MCP endpoint, behind this gateway or not: the handshakes of both
protocol eras, Host and Origin protection, CORS, slash redirects, OAuth
metadata, header names that Caddy drops, and buffered streams.

It calls no tool unless --call names one. It exits 1 if it finds a fault.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.URL, options.Arguments = args[0], []byte(arguments)
			if options.Header, err = parseRequestHeaders(headers); err != nil {
				return err
			}
			return runDoctor(cmd, options)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&headers, "header", "H", nil, `Header to send, like "Authorization: Bearer <key>"; may be repeated`)
	flags.StringVar(&options.Origin, "origin", "", "Origin of a web page that must be able to call the endpoint")
	flags.StringArrayVar(&options.KeptHeaders, "kept-header", nil, "Header with _ or . that Caddy is told to expect; may be repeated")
	flags.StringVar(&options.Tool, "call", "", "Tool to call once, to see whether its progress is held back")
	flags.StringVar(&arguments, "arguments", "", "Arguments for --call, as a JSON object")
	flags.DurationVar(&options.Timeout, "timeout", doctor.DefaultTimeout, "Longest that one check may take")
	return cmd
}

func runDoctor(cmd *cobra.Command, options doctor.Options) error {
	// An interrupted exam still ends its sessions.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	faults := 0
	err := doctor.Examine(ctx, options, func(finding doctor.Finding) {
		fmt.Fprintln(cmd.OutOrStdout(), finding)
		if finding.Level == doctor.Fault {
			faults++
		}
	})
	if err == nil && faults > 0 {
		return fmt.Errorf("found %s", english.Plural(faults, "fault", ""))
	}
	return err
}

// parseRequestHeaders quotes no line in its error, since one may hold a secret.
func parseRequestHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if value = strings.TrimSpace(value); !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New(`that is not a header; write one like --header "Authorization: Bearer <key>"`)
		}
		header.Add(name, value)
	}
	return header, nil
}
