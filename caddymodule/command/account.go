package command

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/gateway/auth"
)

func accountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "account",
		Short:   "Suspends and resumes all keys of an account",
		Long:    "Manages the accounts of a running gateway that has \"keys file\" or \"keys redis\".",
		Example: "  mcpgate mcp account suspend acme\n  mcpgate mcp account resume acme",
		// Without these a mistyped subcommand would print help and succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	gateway := adminFlags(cmd)
	cmd.AddCommand(&cobra.Command{
		Use:   "suspend <account>",
		Short: "Refuses every key of an account",
		Long: "Refuses every key of an account with 403, those created later too. Within\n" +
			"2 seconds this holds on every instance, and the account's open streams end.",
		Example: "  mcpgate mcp account suspend acme",
		Args:    cobra.ExactArgs(1),
		RunE:    changeAccount(gateway, "/accounts/suspend", "Suspended"),
	}, &cobra.Command{
		Use:     "resume <account>",
		Short:   "Admits the keys of a suspended account again",
		Example: "  mcpgate mcp account resume acme",
		Args:    cobra.ExactArgs(1),
		RunE:    changeAccount(gateway, "/accounts/resume", "Resumed"),
	})
	return cmd
}

func changeAccount(gateway *admin, path, done string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		account := args[0]
		if err := gateway.call(http.MethodPost, path, auth.AccountRequest{Account: account}, nil); err != nil {
			return fmt.Errorf("account %q: %w", account, err)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s account %q.\n", done, account)
		return err
	}
}
