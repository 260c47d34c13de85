package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"parley/spec"
)

// Federation says where partners reach this domain, and what it offers them.
type Federation struct {
	Listen    string `toml:"listen"`
	PublicURL string `toml:"public_url"`
	// The gateway's certificate is by default that of [tls].
	TLS
	// CAFile has authorities for partners' certificates, beside the system's.
	CAFile            string       `toml:"ca_file"`
	Classes           []spec.Class `toml:"classes"`
	IncidentContact   string       `toml:"incident_contact"`
	RevocationContact string       `toml:"revocation_contact"`
}

// FederationFor returns [federation] with its defaults filled in. Without that
// section, the PublicURL is empty. A demo needs no setting, and a server several.
func (c *Config) FederationFor(demo bool) (Federation, error) {
	f := *cmp.Or(c.Federation, new(Federation))
	if f.Classes == nil {
		f.Classes = spec.AllClasses
	}
	if f.TLS == (TLS{}) && c.TLS != nil {
		f.TLS = *c.TLS
	}
	if demo {
		f.IncidentContact = cmp.Or(f.IncidentContact, "the demo's operator")
	}
	f.RevocationContact = cmp.Or(f.RevocationContact, f.IncidentContact)
	f.PublicURL = strings.ToLower(strings.TrimSuffix(f.PublicURL, "/"))
	if c.Federation == nil {
		return f, nil
	}
	if err := f.check(demo, slices.Contains(c.ExternalRoles, spec.RolePartnerGateway)); err != nil {
		return f, fmt.Errorf("[federation]: %w", err)
	}
	return f, nil
}

func (f *Federation) check(demo, external bool) error {
	host, port, _ := net.SplitHostPort(f.Listen)
	number, _ := strconv.ParseUint(port, 10, 16)
	switch listens := !external && (!demo || f.Listen != ""); {
	case f.PublicURL == "" && (!demo || external):
		return errors.New(`set public_url to where partners reach the gateway, such as "https://chat.example.com:8448"`)
	case f.IncidentContact == "":
		return errors.New(`set incident_contact to where partners report an incident, such as "security@example.com"`)
	case listens && (number == 0 || strconv.FormatUint(number, 10) != port):
		return errors.New(`set listen to the gateway's host and a fixed port, such as ":8448"`)
	case listens && demo && !spec.IsLoopback(host):
		return errors.New("a demo's gateway listens on loopback only")
	case listens && !demo && (f.CertFile == "" || f.KeyFile == ""):
		return errors.New("set cert_file and key_file, here or in [tls], since partners connect only by TLS")
	case f.PublicURL != "":
		if err := spec.CheckGatewayURL(f.PublicURL, demo); err != nil {
			return err
		}
	}
	return cmp.Or(spec.CheckClasses(f.Classes), spec.CheckContact(f.IncidentContact), spec.CheckContact(f.RevocationContact))
}
