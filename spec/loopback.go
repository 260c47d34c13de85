package spec

import "net/netip"

// IsLoopback reports whether a host name or address is this machine, the only place that plain HTTP may go.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}
