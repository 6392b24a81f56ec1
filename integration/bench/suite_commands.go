package main

import (
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/gateway/auth"
)

// commandsSuite times what an operator waits for.
var commandsSuite = []scenario{
	{"commands-file", "each key command, with 100,000 keys in a file", keyCommands{keysInFile}},
	{"commands-redis", "each key command, with 100,000 keys in Redis", keyCommands{keysInRedis}},
}

type keyCommands struct{ keys signIn }

// keyCommandLines undo one another, so each round finds the same keys.
var keyCommandLines = []struct {
	// line may name the <id> of the key that was created last.
	line string
	// printsAll says that the output must name every key.
	printsAll bool
}{
	{line: "version"}, // what it costs to start the program at all
	{line: "mcp key create --account account-7"},
	{line: "mcp key list", printsAll: true},
	{line: "mcp key list --json", printsAll: true},
	{line: "mcp key delete <id>"},
	{line: "mcp account suspend account-7"},
	{line: "mcp account resume account-7"},
}

var commandColumns = columns{"Scenario", "Command", "Time, ms:", "Gateway CPU, ms:", "Redis CPU, ms:", "Gateway's peak RSS, MiB:"}

// commandCost is one run of one command.
type commandCost struct {
	usage
	elapsed time.Duration
	peak    int
}

func (e keyCommands) run(t *trial) {
	t.report.note("Costs of commands are medians of %d rounds.", t.rounds)
	p := launch(t, newStage(t, traffic{}), gateway{signIn: e.keys})
	costs := make([][]commandCost, len(keyCommandLines))
	var id string
	for range t.rounds {
		for i, command := range keyCommandLines {
			output, cost := p.command(t, strings.ReplaceAll(command.line, "<id>", id))
			if listed := strings.Count(output, "account-"); command.printsAll && listed != storedKeys+1 {
				t.Fatalf("%s listed %d keys of %d", command.line, listed, storedKeys+1)
			}
			if auth.IsSecret(output) {
				id = auth.HashOf(output).ID()
			}
			costs[i] = append(costs[i], cost)
		}
	}
	for i, command := range keyCommandLines {
		middle := func(value func(commandCost) float64) string { return figure(median(costs[i], value)) }
		t.report.add(commandColumns, t.scenario, "`"+command.line+"`",
			middle(func(c commandCost) float64 { return 1000 * c.elapsed.Seconds() }),
			middle(func(c commandCost) float64 { return 1000 * c.proxyCPU.Seconds() }),
			middle(func(c commandCost) float64 { return 1000 * c.redisCPU.Seconds() }),
			middle(func(c commandCost) float64 { return float64(c.peak) / mebibyte }),
		)
	}
}

// command runs mcpgate with the words of line, which must succeed.
func (p *proxy) command(t *trial, line string) (output string, cost commandCost) {
	check(p.process.ResetPeak())
	before, start := p.usage(t), time.Now()
	output = p.caddy.Run(t, strings.Fields(line)...)
	return output, commandCost{elapsed: time.Since(start), usage: p.usage(t).since(before), peak: must(p.process.PeakResident())}
}
