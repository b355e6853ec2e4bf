package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"syscall"
	"testing"
)

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func freeAddress(t *testing.T) string { return loopback(freePorts(t, 0)) }

// freePorts reserves TCP ports, at these offsets from the one it returns, until
// the test ends. They lie below those that the system hands out, so they stay
// free while their node is down.
func freePorts(t *testing.T, offsets ...int) int {
	const lowest, choices, attempts = 12_000, 18_000, 100
	for range attempts {
		first := lowest + rand.N(choices)
		if !slices.ContainsFunc(offsets, func(offset int) bool { return !reserve(t, loopback(first+offset)) }) {
			return first
		}
	}
	t.Fatal("found no free port")
	return 0
}

// reserve holds a port's UDP twin, which keeps other tests off it, in any process.
func reserve(t *testing.T, address string) bool {
	twin, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	t.Cleanup(func() { twin.Close() })

	// A child that was forked meanwhile would hold the port for a moment.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
