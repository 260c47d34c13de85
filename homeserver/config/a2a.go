package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"parley/spec"
)

const defaultA2ARate = 50

// A2A says where outsiders reach the A2A gateway.
type A2A struct {
	Listen    string `toml:"listen"`
	PublicURL string `toml:"public_url"`
	// The gateway's certificate is by default that of [tls], unless it listens on loopback behind a proxy.
	TLS
	// RequestsPerSecond bounds each caller.
	RequestsPerSecond int `toml:"requests_per_second"`
	// CallersReach lists the private networks that a caller's file URL or callback may lead to.
	CallersReach []Network `toml:"callers_reach"`
}

// A2AFor returns [a2a] with its defaults filled in.
func (c *Config) A2AFor(demo bool) (A2A, error) {
	if demo && slices.ContainsFunc(Prefixes(c.ReachPrivate, c.A2A.CallersReach), func(network netip.Prefix) bool { return !network.Addr().IsLoopback() || network.Bits() < 8 }) {
		return A2A{}, errors.New("a demo reaches only its own machine, so reach_private and callers_reach can list only loopback addresses")
	}
	a := c.A2A
	host, port, _ := net.SplitHostPort(a.Listen)
	if a.TLS == (TLS{}) && c.TLS != nil && a.Listen != "" && !spec.IsLoopback(host) {
		a.TLS = *c.TLS
	}
	a.RequestsPerSecond = cmp.Or(a.RequestsPerSecond, defaultA2ARate)
	a.PublicURL = strings.ToLower(strings.TrimSuffix(a.PublicURL, "/"))
	external := slices.Contains(c.ExternalRoles, spec.RoleA2AGateway)
	var err error
	switch number, _ := strconv.ParseUint(port, 10, 16); {
	case a.RequestsPerSecond < 0:
		err = errors.New("requests_per_second must be positive")
	case a.Listen == "" && a.PublicURL != "" && !external, a.Listen != "" && number == 0:
		err = errors.New(`set listen to the gateway's host and a fixed port, such as ":8449"`)
	case a.Listen != "" && !spec.IsLoopback(host) && demo:
		err = errors.New("a demo's gateway listens on loopback only")
	case a.Listen != "" && !spec.IsLoopback(host) && (a.CertFile == "" || a.KeyFile == ""):
		err = errors.New("set cert_file and key_file, here or in [tls], or listen on loopback behind a proxy that speaks HTTPS")
	case a.Listen != "" && !spec.IsLoopback(host) && a.PublicURL == "":
		err = errors.New(`set public_url to where outsiders reach the gateway, such as "https://agents.example.com:8449"`)
	case a.PublicURL != "":
		public, _ := url.Parse(a.PublicURL)
		err = spec.CheckGatewayURL(a.PublicURL, demo || public != nil && spec.IsLoopback(public.Hostname()))
	}
	if err != nil {
		return a, fmt.Errorf("[a2a]: %w", err)
	}
	return a, nil
}

// Prefixes returns the networks of some lists.
func Prefixes(lists ...[]Network) (networks []netip.Prefix) {
	for _, network := range slices.Concat(lists...) {
		networks = append(networks, network.prefix)
	}
	return networks
}
