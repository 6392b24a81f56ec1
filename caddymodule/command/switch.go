package command

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway"
)

func offCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "off",
		Short: "Refuses every call, on every instance, until switched on",
		Long: `Throws the kill switch: calls get 503 and open streams end, on every instance
that shares the same Redis. It outlives restarts. /health is not affected.`,
		Example: "  mcpgate mcp off --retry-after 10m",
		Args:    cobra.NoArgs,
	}
	running := adminFlags(cmd)
	wait := cmd.Flags().String("retry-after", config.DefaultOffWait.String(), "How long clients are told to wait")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		retryAfter, err := config.ParseDuration(*wait)
		if err != nil {
			return fmt.Errorf("--retry-after: %w", err)
		}
		return throwSwitch(cmd, running, gateway.SwitchStatus{Off: true, RetryAfter: retryAfter}, "Switched off.")
	}
	return cmd
}

func onCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "on",
		Short:   "Lifts the kill switch",
		Example: "  mcpgate mcp on",
		Args:    cobra.NoArgs,
	}
	running := adminFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return throwSwitch(cmd, running, gateway.SwitchStatus{}, "Switched on.")
	}
	return cmd
}

func throwSwitch(cmd *cobra.Command, running *admin, want gateway.SwitchStatus, done string) error {
	if err := running.call(http.MethodPost, "/switch", want, nil); err != nil {
		return err
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), done)
	return err
}
