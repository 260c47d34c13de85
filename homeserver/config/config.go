// Package config reads a server's settings from one TOML file, and refuses
// those that are unknown, contradictory or unsafe.
package config

import (
	"fmt"
	"log/slog"
	"net/netip"

	"parley/homeserver/api"
	"parley/spec"
)

const (
	// FileName is the settings file that is looked for in the data folder.
	FileName = "parley.toml"
	// DefaultListen is reachable from this machine only.
	DefaultListen = "127.0.0.1:8470"
)

// Config is a server's settings. Once loaded, its paths no longer depend on the
// file's folder, and its secrets have been read from their files.
type Config struct {
	DataDir string `toml:"-"`
	File    string `toml:"-"` // empty if there is none
	// RoleSockets belongs to the service's unit, so that no edit of the file can lose the roles' isolation.
	RoleSockets string `toml:"-"`

	Domain       string     `toml:"domain"`
	Listen       string     `toml:"listen"`
	PublicURL    string     `toml:"public_url"`
	Database     string     `toml:"database"`
	DatabaseFile string     `toml:"database_file"`
	KeyFile      string     `toml:"key_file"`
	PolicyFiles  []string   `toml:"policy_files"`
	LogLevel     slog.Level `toml:"log_level"`
	// Durability is what receipts promise. By default the database decides.
	Durability spec.Acceptance `toml:"durability"`
	// ExternalRoles are run by the operator, and so not started by the server.
	ExternalRoles  []spec.WorkloadRole `toml:"external_roles"`
	EnclaveKeyFile string              `toml:"enclave_key_file"`
	// ReachPrivate lists the private networks that cards, callbacks and tools may be on.
	ReachPrivate []Network `toml:"reach_private"`

	TLS   *TLS      `toml:"tls"`
	ACME  *ACME     `toml:"acme"`
	Proxy *Proxy    `toml:"proxy"`
	OIDC  *OIDC     `toml:"oidc"`
	Rates api.Rates `toml:"rates"`

	Quotas  Quotas   `toml:"quotas"`
	Signals *Signals `toml:"signals"`
	// MetricsListen is where Prometheus may scrape. Without it there is nowhere.
	MetricsListen string `toml:"metrics_listen"`

	Federation *Federation `toml:"federation"`
	A2A        A2A         `toml:"a2a"`
	Audit      Audit       `toml:"audit"`
	Files      Files       `toml:"files"`

	Providers map[string]Provider `toml:"providers"`
}

// TLS names a certificate chain and its key, as PEM files.
type TLS struct {
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
}

// ACME gets and renews the certificate of the public URL's host.
type ACME struct {
	Email       string `toml:"email"`
	AcceptTerms bool   `toml:"accept_terms"`
	// Directory is the authority's URL. By default it is Let's Encrypt's.
	Directory string `toml:"directory"`
}

// Proxy declares that a reverse proxy speaks HTTPS to the clients.
type Proxy struct {
	// Trusted is where the proxy connects from.
	Trusted []Network `toml:"trusted"`
}

// Trusts reports whether address is one of the proxy's.
func (p *Proxy) Trusts(address netip.Addr) bool {
	for _, network := range p.Trusted {
		if network.prefix.Contains(address.Unmap().WithZone("")) {
			return true
		}
	}
	return false
}

// Network is an IP address, or a range of them in CIDR notation.
type Network struct{ prefix netip.Prefix }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Network) UnmarshalText(text []byte) error {
	if address, err := netip.ParseAddr(string(text)); err == nil {
		n.prefix = netip.PrefixFrom(address, address.BitLen())
	} else if n.prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is not an IP address or a range such as 10.0.0.0/24", text)
	}
	if n.prefix.Addr().Is4In6() { // as some logs write an IPv4 address
		const mappingBits = 96
		if n.prefix = netip.PrefixFrom(n.prefix.Addr().Unmap(), n.prefix.Bits()-mappingBits); !n.prefix.IsValid() {
			return fmt.Errorf("%q mixes IPv4 and IPv6; write a range such as 10.0.0.0/24", text)
		}
	}
	return nil
}

// OIDC names the company's identity provider.
type OIDC struct {
	Issuer           string `toml:"issuer"`
	ClientID         string `toml:"client_id"`
	ClientSecret     string `toml:"client_secret"`
	ClientSecretFile string `toml:"client_secret_file"`
	// EmailDomains lets people with such an address in without an invitation.
	EmailDomains []string `toml:"email_domains"`
}
