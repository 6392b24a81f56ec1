package redisstore

import (
	"context"
	_ "embed" // for the script
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mcpgate/mcpgate/gateway/limit"
)

//go:embed charge.lua
var chargeSource string

// The words of the script's input and output, as charge.lua describes them.
type verb byte

const (
	verbCharge verb = iota + 1
	// verbLook judges as a charge does, and adds nothing.
	verbLook
	verbRenew
	// verbUndo frees slots by their lease, or refunds windows, and then takes
	// the time of the charge in the lease's place.
	verbUndo
)

const (
	flagRefuses = 1
	flagOver    = 2

	timeSize   = 8
	recordSize = 14
	slotSize   = 12
)

var (
	le           = binary.LittleEndian
	errBadRecord = errors.New("the reply to the script is not what the script writes")
)

// entry is one draw, as the script takes it.
type entry struct {
	flags       byte
	count, cost int
	window      time.Duration
}

// call is one run of the script, on keys of one hash slot.
type call struct {
	// args is the whole command: three words, the keys, and room for the input.
	args  []any
	input []byte

	records []byte
	windows []string
}

func (c *call) entries() int { return max(len(c.args)-3, 0) }

// begin starts a request, and returns the index of its first entry.
func (c *call) begin(v verb, entries int, lease string) int {
	if c.args == nil {
		c.args = make([]any, 3, 16)
	}
	c.input = append(append(le.AppendUint16(append(c.input, byte(v)), uint16(entries)), lease...), 0)
	return c.entries()
}

func (c *call) add(key string, e entry) {
	c.args = append(c.args, key)
	c.input = le.AppendUint32(le.AppendUint32(append(c.input, e.flags), uint32(e.count)), uint32(e.cost))
	c.input = le.AppendUint64(c.input, math.Float64bits(float64(e.window.Microseconds())))
	c.input = append(strconv.AppendInt(c.input, (e.window+time.Second).Milliseconds(), 10), 0) // the key's life
}

// now is Redis's time during the call, in microseconds.
func (c *call) now() int64 { return readMicros(c.records) }

// report writes the outcome of one entry into its draw.
func (c *call) report(index int, d *limit.Draw) {
	record := c.records[timeSize+index*recordSize:]
	reset := limit.ConcurrentWait
	if d.Counter.Window > 0 {
		reset = min(time.Duration(readMicros(record[4:]))*time.Microsecond, d.Counter.Window)
	}
	d.Observe(int(le.Uint32(record)), reset)
	seen := le.Uint16(record[12:])
	if seen == 0 {
		return
	}
	d.Deny(0)
	d.Seen = []limit.Slot{}
	if d.Counter.Window == 0 {
		d.Deny(limit.ConcurrentWait)
	}
	for window := []byte(c.windows[seen]); len(window) >= slotSize; window = window[slotSize:] {
		age := time.Duration(max(c.now()-readMicros(window), 0)) * time.Microsecond
		d.Seen = append(d.Seen, limit.Slot{Age: age, Count: int(le.Uint32(window[timeSize:]))})
	}
}

func readMicros(data []byte) int64 { return int64(math.Float64frombits(le.Uint64(data))) }

type script struct{ source, hash string }

func newScript(source string) *script {
	return &script{source: source, hash: redis.NewScript(source).Hash()}
}

// run sends the calls together. Those that Redis did not know the script for
// have not run, and only they are sent again, with its source.
func (s *script) run(ctx context.Context, client redis.UniversalClient, calls []*call) error {
	unknown, err := send(ctx, client, "evalsha", s.hash, calls)
	if len(unknown) > 0 && err == nil {
		_, err = send(ctx, client, "eval", s.source, unknown)
	}
	return err
}

func send(ctx context.Context, client redis.UniversalClient, name, script string, calls []*call) (unknown []*call, err error) {
	commands := make([]redis.Cmder, len(calls))
	for i, c := range calls {
		c.args[0], c.args[1], c.args[2] = name, script, c.entries()
		commands[i] = once{redis.NewCmd(ctx, append(c.args, c.input)...)}
	}
	var failure error
	if len(commands) == 1 {
		failure = client.Process(ctx, commands[0])
	} else {
		pipeline := client.Pipeline()
		_ = pipeline.BatchProcess(ctx, commands...) // only queues
		_, failure = pipeline.Exec(ctx)
	}
	if failure != nil && !redis.HasErrorPrefix(failure, "NOSCRIPT") {
		return nil, failure
	}
	for i, c := range calls {
		c.windows, err = commands[i].(once).StringSlice()
		switch {
		case redis.HasErrorPrefix(err, "NOSCRIPT"):
			unknown = append(unknown, c)
		case err != nil:
			return nil, err
		case len(c.windows) == 0 || len(c.windows[0]) != timeSize+c.entries()*recordSize:
			return nil, errBadRecord
		default:
			c.records = []byte(c.windows[0])
		}
	}
	return unknown, nil
}
