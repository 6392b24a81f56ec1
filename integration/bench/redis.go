package main

import (
	"io"
	"net"
	"strconv"
	"time"

	"github.com/mcpgate/mcpgate/integration/testbed"
)

// store is where a gateway keeps its counters.
type store int

const (
	inRedis store = iota
	inMemory
	inDistantRedis
	inCluster
)

// distance is the round trip that [inDistantRedis] adds.
const distance = time.Millisecond

// start returns the store's servers, and the gateway's setting for them.
func (s store) start(t *trial) (servers redisServers, setting string) {
	switch s {
	case inMemory:
		return nil, ""
	case inCluster:
		cluster := testbed.StartCluster(t)
		return cluster.Shards, "redis " + cluster.URL + " { mode cluster }"
	case inDistantRedis:
		server := testbed.StartRedis(t)
		return redisServers{server}, "redis redis://" + listen(t, func(conn net.Conn) { relay(conn, server.Address) })
	default:
		server := testbed.StartRedis(t)
		return redisServers{server}, "redis " + server.URL
	}
}

// redisServers are one system's own, so that their costs are its alone.
type redisServers []*testbed.Redis

func (servers redisServers) cpu() (sum time.Duration) {
	for _, server := range servers {
		sum += must(processOf(server.Process).CPU())
	}
	return sum
}

// writes only grows, since the servers never save.
func (servers redisServers) writes(t *trial) int {
	return servers.info(t, "Persistence", "rdb_changes_since_last_save")
}

func (servers redisServers) memory(t *trial) int { return servers.info(t, "Memory", "used_memory") }

func (servers redisServers) info(t *trial, section, name string) (sum int) {
	for _, server := range servers {
		sum += must(strconv.Atoi(must(server.Client.InfoMap(t.ctx, section).Result())[section][name]))
	}
	return sum
}

// relay joins client to a server, and holds back what the client sends by
// [distance]. As on a wire, packets in flight do not wait for one another.
func relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()

	inFlight := make(wire, 1024)
	go func() {
		_, _ = io.Copy(inFlight, client)
		close(inFlight)
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = server.Write(p.data) // the client finds out by its own timeout
	}
}

type wire chan packet

type packet struct {
	data []byte
	due  time.Time
}

func (w wire) Write(data []byte) (int, error) {
	w <- packet{data: append([]byte(nil), data...), due: time.Now().Add(distance)}
	return len(data), nil
}
