//go:build !linux || race

package tcp

import "net"

// Other systems have no stable raw calls, and the race detector learns from the usual ones what happens before what.
func direct(c net.Conn, err error) (net.Conn, error) { return c, err }
