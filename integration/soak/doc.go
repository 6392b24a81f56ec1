// Package soak holds the gateway under long traffic, faults and heavy loads,
// and prints what it measures. It needs Linux and redis-server, and runs only
// when given a duration:
//
//	go test -v -timeout 30m ./integration/soak -soak 10m
//
// The duration is that of TestSoak. TestLoads takes a few minutes whatever it
// is; choose either with -run.
package soak
