// Command bench measures mcpgate beside its peers, all on loopback, and prints
// Markdown tables. It needs Linux, two cores and redis-server:
//
//	go run ./integration/bench
//	go run ./integration/bench -suite all -list
//	go run ./integration/bench -suite wide -run '^validate$' -profile cpu.pprof
//
// A scenario fails, and gives no figures, if one reply is not the expected one
// or if a system skipped its work. A missed target is only reported.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/mcpgate/mcpgate/integration/bench/machine"
	"github.com/mcpgate/mcpgate/integration/testbed"
)

// scenario is one line of a suite.
type scenario struct {
	name, about string
	experiment  interface{ run(*trial) }
}

var suites = map[string][]scenario{
	"peers":    peersSuite,
	"memory":   memorySuite,
	"wide":     wideSuite,
	"commands": commandsSuite,
	"all":      slices.Concat(peersSuite, memorySuite, wideSuite, commandsSuite),
}

type options struct {
	suite, filter string
	list          bool
	rounds        int
	duration      time.Duration
	profile       string
}

func main() {
	var o options
	flag.StringVar(&o.suite, "suite", "peers", "the suite: peers, memory, wide, commands or all")
	flag.StringVar(&o.filter, "run", "", "run only the scenarios whose name matches this `regexp`")
	flag.BoolVar(&o.list, "list", false, "list the scenarios instead of running them")
	flag.IntVar(&o.rounds, "rounds", 5, "how many rounds a median is taken from")
	flag.DurationVar(&o.duration, "duration", 3*time.Second, "how long each system is measured in each round")
	flag.StringVar(&o.profile, "profile", "", "save a CPU profile of mcpgate to this `file`, from an extra round of the one chosen scenario")
	flag.Parse()
	log.SetFlags(0)
	if err := run(o); err != nil {
		log.Fatalln("bench:", err)
	}
}

func run(o options) error {
	scenarios, err := o.choose()
	if err != nil {
		return err
	}
	if o.list {
		for _, s := range scenarios {
			fmt.Printf("%-22s %s\n", s.name, s.about)
		}
		return nil
	}

	// No signal may end this process before it has ended its servers.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	// The build comes first, while it may still use every core.
	if err := attempt(func() { testbed.Binary(&trial{}) }); err != nil {
		return err
	}
	cores, err := machine.Divide()
	if err != nil {
		return err
	}
	debug.SetGCPercent(800) // the generator's pauses would count as a proxy's latency

	var results report
	defer func() { fmt.Print(results.String()) }()
	fmt.Printf("%s; %s.\n", cores, runtime.Version())
	var failures []error
	for _, s := range scenarios {
		log.Printf("%s: %s", s.name, s.about)
		t := &trial{ctx: ctx, options: o, cores: cores, scenario: s.name}
		err := t.conduct(s)
		switch {
		case ctx.Err() != nil:
			return errors.New("interrupted")
		case errors.Is(err, errSkipped):
			results.note("%s: %v", s.name, err)
		case err != nil:
			log.Printf("%s failed", s.name)
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		default:
			results.merge(t.report)
		}
	}
	return errors.Join(failures...)
}

// choose returns the scenarios that the flags name.
func (o options) choose() ([]scenario, error) {
	filter, err := regexp.Compile(o.filter)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(suites[o.suite]), func(s scenario) bool { return !filter.MatchString(s.name) })
	if len(chosen) == 0 {
		return nil, errors.New("no scenario matches -suite and -run; see them with -suite all -list")
	}
	if _, timed := chosen[0].experiment.(race); o.profile != "" && (len(chosen) > 1 || !timed) {
		return nil, errors.New("-profile takes one scenario of peers or wide; choose it like -run '^json$'")
	}
	if o.rounds < 1 || o.duration < turn {
		return nil, fmt.Errorf("measure at least one round of %v", turn)
	}
	return chosen, nil
}
