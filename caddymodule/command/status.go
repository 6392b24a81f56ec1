package command

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/gateway/activity"
	"github.com/mcpgate/mcpgate/gateway/upstream"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [--json]",
		Short: "Shows how a running gateway stands",
		Long: `Shows the switch, upstreams and Redis, and the calls since this instance
started: refusals by reason, and the busiest tools and callers.`,
		Example: "  mcpgate mcp status\n  mcpgate mcp status --json | jq .refusals",
		Args:    cobra.NoArgs,
	}
	running := adminFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "Print a JSON object, with the last 30 minutes in steps of 10 seconds")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var status gateway.Status
		if err := running.call(http.MethodGet, "/status", nil, &status); err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(status)
		}
		return printStatus(cmd.OutOrStdout(), &status)
	}
	return cmd
}

func printStatus(out io.Writer, s *gateway.Status) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Gateway\t%s (mcpgate %s)\n", s.Name, s.Version)
	fmt.Fprintf(table, "Since\t%s UTC\n", timeCell(s.Since, "-"))
	fmt.Fprintf(table, "Switch\t%s\n", describeSwitch(s.Switch))
	for _, u := range s.Upstreams {
		fmt.Fprintf(table, "Upstream\t%s\n", describeUpstream(u))
	}
	fmt.Fprintf(table, "Redis\t%s\n", describeRedis(s.Redis))
	fmt.Fprintf(table, "Calls\t%s, of which %s refused\n", grouped(s.Calls), grouped(s.Refused))
	if l := s.Latency; l.P50 > 0 {
		fmt.Fprintf(table, "Latency\tmedian %v, 95%% within %v, 99%% within %v\n", roughly(l.P50), roughly(l.P95), roughly(l.P99))
	}
	fmt.Fprintf(table, "Streams\t%d open\n", s.Streams)

	var over []activity.Tally
	for _, l := range s.OverLimits {
		over = append(over, activity.Tally{Name: l.Name + " (" + l.Action + ")", Count: l.Count})
	}
	width := len(grouped(s.Calls))
	printTallies(table, "Refusals by reason", s.Refusals, width)
	printTallies(table, "Over a limit", over, width)
	printTallies(table, "Busiest tools", s.Tools, width)
	printTallies(table, "Busiest callers", s.Callers, width)
	return table.Flush()
}

// printTallies puts each name last, where its length cannot push a count aside.
func printTallies(out io.Writer, title string, tallies []activity.Tally, width int) {
	if len(tallies) > 0 {
		fmt.Fprintf(out, "\n%s\n", title)
	}
	for _, t := range tallies {
		fmt.Fprintf(out, "  %*s  %s\n", width, grouped(t.Count), cell(t.Name))
	}
}

func describeSwitch(s gateway.SwitchStatus) string {
	if !s.Off {
		return "on"
	}
	lift := `"mcp on" lifts it`
	if s.InConfig {
		lift = "the configuration says switched_off"
	}
	return fmt.Sprintf("OFF, and callers are told to wait %v; %s", s.RetryAfter, lift)
}

func describeUpstream(u upstream.Health) string {
	return fmt.Sprintf("%s is %s, with %d open", u.Address, upOrDown(u.Up), u.Busy)
}

func describeRedis(r *gateway.RedisStatus) string {
	if r == nil {
		return "none; counters are in memory"
	}
	return fmt.Sprintf("%s (%s)", upOrDown(r.Up), r.Mode)
}

func upOrDown(up bool) string {
	if up {
		return "up"
	}
	return "DOWN"
}

func grouped(n uint64) string { return humanize.Comma(int64(n)) }

// roughly keeps two digits of a latency, which is only an estimate.
func roughly(milliseconds float64) time.Duration {
	d := time.Duration(milliseconds * float64(time.Millisecond))
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit)
}
