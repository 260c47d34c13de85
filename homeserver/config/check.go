package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"parley/spec"
)

// ErrNeedsTLS refuses plain HTTP on an address other than loopback.
var ErrNeedsTLS = errors.New("it needs TLS")

// Origin returns the URL at which browsers reach a server that listens on port.
// Passkeys need a host name, so a loopback address goes by localhost.
func (c *Config) Origin(port int) *url.URL {
	origin, _ := url.Parse(cmp.Or(c.PublicURL, "http://localhost:"+strconv.Itoa(port))) // Load has checked it.
	host := strings.ToLower(origin.Host)
	// A browser leaves the default port out of the origin that a passkey signs.
	return &url.URL{Scheme: origin.Scheme, Host: strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[origin.Scheme])}
}

// Port returns the port to listen on. Zero stands for any that is free.
func (c *Config) Port() int {
	_, text, _ := net.SplitHostPort(c.Listen)
	port, _ := strconv.Atoi(text) // Load has checked it.
	return port
}

// Loopback reports whether the server listens on this machine only.
func (c *Config) Loopback() bool {
	host, _, _ := net.SplitHostPort(c.Listen)
	return spec.IsLoopback(host)
}

// HTTPS reports whether clients reach the server by HTTPS.
func (c *Config) HTTPS() bool { return c.TLS != nil || c.ACME != nil || c.Proxy != nil }

func (c *Config) check() error {
	return errors.Join(
		c.checkListen(), c.checkPublicURL(), c.checkTransport(), c.checkStorage(), c.checkOIDC(), c.checkRoles(),
		c.checkOperations(),
	)
}

func (c *Config) checkListen() error {
	host, port, _ := net.SplitHostPort(c.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("listen is %q; it must be a host and a port, such as %s", c.Listen, DefaultListen)
	}
	if !c.Loopback() && !c.HTTPS() {
		return fmt.Errorf("other machines can reach %s, so %w: set public_url and one of [tls], [acme] or [proxy] in %s, or listen on 127.0.0.1", c.Listen, ErrNeedsTLS, FileName)
	}
	if c.PublicURL == "" && c.Loopback() && !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, host) {
		return fmt.Errorf("passkeys need the name localhost, which does not lead to %s; listen on 127.0.0.1", host)
	}
	return nil
}

func (c *Config) checkPublicURL() error {
	if c.PublicURL == "" {
		if c.HTTPS() {
			return errors.New("[tls], [acme] and [proxy] need public_url, such as https://chat.example.com")
		}
		return nil
	}
	public, err := url.Parse(c.PublicURL)
	if err != nil || !strings.EqualFold(strings.TrimSuffix(c.PublicURL, "/"), public.Scheme+"://"+public.Host) {
		return errors.New("public_url must be a scheme and a host with no path, such as https://chat.example.com")
	}
	host := strings.ToLower(public.Hostname())
	switch {
	case net.ParseIP(host) != nil || !spec.ValidDomain(host):
		return fmt.Errorf("public_url has the host %q, but passkeys need a DNS name, in ASCII", host)
	case c.HTTPS() && public.Scheme != "https":
		return errors.New("public_url must start with https://")
	case !c.HTTPS() && (public.Scheme != "http" || host != "localhost"):
		return errors.New("a public_url other than http://localhost needs one of [tls], [acme] or [proxy]")
	}
	return nil
}

func (c *Config) checkTransport() error {
	switch {
	case c.TLS != nil && c.ACME != nil:
		return errors.New("set [tls] or [acme], not both")
	case c.TLS != nil && (c.TLS.CertFile == "" || c.TLS.KeyFile == ""):
		return errors.New("[tls] needs cert_file and key_file")
	case c.ACME != nil && (c.ACME.Email == "" || !c.ACME.AcceptTerms):
		return errors.New("[acme] needs email, and accept_terms = true for the certificate authority's terms")
	case c.Proxy != nil && len(c.Proxy.Trusted) == 0:
		return errors.New(`[proxy] needs the addresses that it connects from, such as trusted = ["127.0.0.1"]`)
	}
	return nil
}

func (c *Config) checkStorage() error {
	if c.Domain != "" && !spec.ValidDomain(c.Domain) {
		return fmt.Errorf("the domain %q is not a lower-case DNS name, such as chat.example.com", c.Domain)
	}
	if c.Durability != "" && c.Durability != spec.AcceptedLocal && c.Durability != spec.AcceptedDurable {
		return fmt.Errorf("durability is %q; it must be %q or %q", c.Durability, spec.AcceptedLocal, spec.AcceptedDurable)
	}
	if c.Database == "" {
		return nil
	}
	// The parser's own error would quote the password.
	if database, err := url.Parse(c.Database); err != nil || database.Scheme != "postgres" && database.Scheme != "postgresql" {
		return errors.New("database must be a URL such as postgres://user:password@host/name, with any special character in the password percent-encoded; leave it out for SQLite")
	}
	return nil
}

func (c *Config) checkOIDC() error {
	if c.OIDC != nil && (c.OIDC.Issuer == "" || c.OIDC.ClientID == "") {
		return errors.New("[oidc] needs issuer and client_id")
	}
	return nil
}

func (c *Config) checkRoles() error {
	for _, role := range c.ExternalRoles {
		if !slices.Contains(spec.WorkloadRoles, role) {
			return fmt.Errorf("external_roles has %q, which is not one of %q", role, spec.WorkloadRoles)
		}
	}
	return nil
}
