package command

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/config"
	"github.com/mcpgate/mcpgate/gateway/auth"
)

func keyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "key",
		Short:   "Creates, lists and deletes API keys",
		Long:    "Manages the API keys of a running gateway that has \"keys file\" or \"keys redis\".",
		Example: "  mcpgate mcp key create --account acme\n  mcpgate mcp key list",
		// Without these a mistyped subcommand would print help and succeed.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	gateway := adminFlags(cmd)
	cmd.AddCommand(keyCreateCommand(gateway), keyListCommand(gateway), keyDeleteCommand(gateway))
	return cmd
}

func keyCreateCommand(gateway *admin) *cobra.Command {
	var (
		request auth.KeyRequest
		expires string
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "create --account <account> [--plan <plan>] [--expires <duration>]",
		Short: "Creates a key and prints it, once",
		Long: "Creates a key and prints it alone on standard output. The gateway is given only\n" +
			"its hash, so the key cannot be shown again.",
		Example: "  KEY=$(mcpgate mcp key create --account acme --plan pro --expires 90d)",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("expires") {
				if request.ExpiresIn, err = config.ParseDuration(expires); err != nil || request.ExpiresIn == 0 {
					return fmt.Errorf("--expires %q is not a lifetime; write one like 12h or 90d, or leave it out for a key that never expires", expires)
				}
			}
			secret := auth.NewSecret()
			request.Hash = auth.HashOf(secret)
			var key auth.KeyInfo
			if err := gateway.call(http.MethodPost, "/keys", request, &key); err != nil {
				return err
			}
			return printNewKey(cmd, secret, key, asJSON)
		},
	}
	cmd.Flags().StringVar(&request.Account, "account", "", "Account that the key belongs to (required)")
	cmd.Flags().StringVar(&request.Plan, "plan", "", "Plan, as named in limits and tools")
	cmd.Flags().StringVar(&expires, "expires", "", "Lifetime, such as 12h or 90d (default: never expires)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print a JSON object with the key and its id")
	_ = cmd.MarkFlagRequired("account") // fails only for an unknown flag
	return cmd
}

func printNewKey(cmd *cobra.Command, secret string, key auth.KeyInfo, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			Secret string `json:"key"`
			auth.KeyInfo
		}{secret, key})
	}
	cmd.PrintErrf("Created key %s for %s. Save it now: it cannot be shown again.\n", key.ID, cell(key.Account))
	if key.Status == auth.KeySuspended {
		cmd.PrintErrln("That account is suspended, so the key works only once it is resumed.")
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), secret)
	return err
}

func keyListCommand(gateway *admin) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "Lists the keys, oldest first",
		Example: "  mcpgate mcp key list\n  mcpgate mcp key list --json | jq -r '.[] | select(.account == \"acme\") | .id'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var keys []auth.KeyInfo
			switch err := gateway.call(http.MethodGet, "/keys", nil, &keys); {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(keys)
			case len(keys) == 0:
				cmd.PrintErrln("There are no keys. Make one with: mcp key create --account <account>")
				return nil
			}
			return printKeyTable(cmd.OutOrStdout(), keys)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print a JSON array")
	return cmd
}

func printKeyTable(out io.Writer, keys []auth.KeyInfo) error {
	buffered := bufio.NewWriter(out)
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tACCOUNT\tPLAN\tSTATUS\tCREATED (UTC)\tEXPIRES (UTC)")
	for _, key := range keys {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
			key.ID, cell(key.Account), cell(key.Plan), key.Status, timeCell(key.Created, "-"), timeCell(key.Expires, "never"))
	}
	return cmp.Or(table.Flush(), buffered.Flush())
}

// cell quotes stored text if a terminal would act on any of it.
func cell(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return cmp.Or(text, "-")
}

func timeCell(t time.Time, none string) string {
	if t.IsZero() {
		return none
	}
	return t.UTC().Format("2006-01-02 15:04")
}

func keyDeleteCommand(gateway *admin) *cobra.Command {
	return &cobra.Command{
		Use:   "delete <id>",
		Short: "Deletes a key",
		Long: "Deletes a key, named by its id or, as when one has leaked, by the key itself.\n" +
			"Within 2 seconds every instance refuses it and ends its open streams.",
		Example: "  mcpgate mcp key delete 3f9c2a71d04be685",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id := args[0]
			if auth.IsSecret(id) {
				id = auth.HashOf(id).ID()
			}
			// Not quoted, and not sent: it may be most of a key.
			if !auth.IsID(id) {
				return errors.New("that is not a key's id; find the id with: mcp key list")
			}
			if err := gateway.call(http.MethodDelete, "/keys/"+id, nil, nil); err != nil {
				return fmt.Errorf("deleting key %s: %w", id, err)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Deleted key %s.\n", id)
			return err
		},
	}
}
