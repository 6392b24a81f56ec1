package redisstore

import (
	"bytes"
	"cmp"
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

	timeSize = 8
	headSize = 4 + timeSize
	slotSize = timeSize + 4
	// recordSize is what the reply has for each entry.
	recordSize = headSize + slotSize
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
	// last is where the latest run of like entries starts in input.
	last int
	// verb, left and lease are of the request that is being added.
	verb  verb
	left  int
	lease string

	// now is Redis's time during the call, in microseconds.
	now     int64
	records []byte
	// over has the window of each entry that was over, by its index.
	over map[int][]byte
}

func (c *call) entries() int { return max(len(c.args)-3, 0) }

// begin starts a request, and returns the index of its first entry.
func (c *call) begin(v verb, entries int, lease string) int {
	if c.args == nil {
		c.args, c.input = make([]any, 3, 48), make([]byte, 0, 128)
	}
	c.verb, c.left, c.lease = v, entries, lease
	return c.entries()
}

func (c *call) add(key string, e entry) {
	c.args, c.left = append(c.args, key), c.left-1
	start := len(c.input)
	c.input = le.AppendUint16(append(le.AppendUint16(c.input, 1), byte(c.verb), e.flags), uint16(c.left))
	c.input = le.AppendUint32(le.AppendUint32(c.input, uint32(e.count)), uint32(e.cost))
	c.input = le.AppendUint64(c.input, math.Float64bits(float64(e.window.Microseconds())))
	if c.verb == verbUndo || e.window == 0 {
		c.input = append(c.input, c.lease...)
	} else {
		c.input = strconv.AppendInt(c.input, (e.window + time.Second).Milliseconds(), 10)
	}
	c.input = append(c.input, 0)

	if run := c.input[c.last:start]; start > 0 && bytes.Equal(run[2:], c.input[start+2:]) {
		le.PutUint16(run, le.Uint16(run)+1)
		c.input = c.input[:start]
	} else {
		c.last = start
	}
}

// read takes the script's reply.
func (c *call) read(reply []string) error {
	if len(reply) < 2 || len(reply[0]) != timeSize || len(reply[1]) != c.entries()*recordSize {
		return errBadRecord
	}
	c.now, c.records = readMicros([]byte(reply[0])), []byte(reply[1])
	if len(reply) > 2 {
		c.over = map[int][]byte{}
	}
	for _, text := range reply[2:] {
		if len(text) < 2 {
			return errBadRecord
		}
		window := []byte(text)
		c.over[int(le.Uint16(window))] = window[2:]
	}
	return nil
}

func (c *call) age(at []byte) time.Duration {
	return time.Duration(max(c.now-readMicros(at), 0)) * time.Microsecond
}

// report writes the outcome of one entry into its draw.
func (c *call) report(index int, d *limit.Draw) {
	head := c.records[index*recordSize:]
	reset, wait := d.Counter.Window-c.age(head[4:]), time.Duration(0)
	if d.Counter.Window == 0 {
		reset, wait = limit.ConcurrentWait, limit.ConcurrentWait
	}
	d.Observe(int(le.Uint32(head)), reset)
	slots, over := c.over[index]
	if !over {
		return
	}
	d.Deny(wait)
	d.Seen = make([]limit.Slot, 0, len(slots)/slotSize)
	for at := len(slots) - slotSize; at >= 0; at -= slotSize {
		d.Seen = append(d.Seen, limit.Slot{Age: c.age(slots[at:]), Count: int(le.Uint32(slots[at+timeSize:]))})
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
		reply, err := commands[i].(once).StringSlice()
		if redis.HasErrorPrefix(err, "NOSCRIPT") {
			unknown = append(unknown, c)
		} else if err = cmp.Or(err, c.read(reply)); err != nil {
			return nil, err
		}
	}
	return unknown, nil
}
