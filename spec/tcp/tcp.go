// Package tcp makes the small reads and writes of a connection cheaper.
//
// Go treats every system call as one that may block. It wakes its monitor thread, which
// then polls, and gives the caller's processor to another thread. A call on a socket
// never blocks, and on two cores that is up to a tenth of what a send costs.
package tcp

import (
	"context"
	"net"
)

// Dial is the type of [net.Dialer.DialContext].
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer returns dial, or the default if that is nil, with the cheaper connections.
func Dialer(dial Dial) Dial {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		return direct(dial(ctx, network, address))
	}
}

// Listener accepts the cheaper connections.
type Listener struct{ net.Listener }

// Accept implements [net.Listener].
func (l Listener) Accept() (net.Conn, error) { return direct(l.Listener.Accept()) }
