// Package command adds "mcp" and its subcommands to Caddy's command line.
// A command runs in its own process, and reaches a gateway only through
// Caddy's admin API.
package command

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "mcp",
		Short: "Runs, inspects and controls an MCP gateway",
		CobraFunc: func(cmd *cobra.Command) {
			cmd.AddCommand(proxyCommand(), demoCommand(), statusCommand(), offCommand(), onCommand(), keyCommand(), accountCommand(), lockCommand(), doctorCommand())
			refuseUnknown(cmd)
		},
	})
}

// refuseUnknown makes a mistyped subcommand an error. Left alone, cobra prints
// help and exits 0, which a script would take for success.
func refuseUnknown(cmd *cobra.Command) {
	if !cmd.HasSubCommands() {
		return
	}
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	for _, sub := range cmd.Commands() {
		refuseUnknown(sub)
	}
}
