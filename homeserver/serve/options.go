package serve

import (
	"cmp"
	"net/url"
	"os"

	"parley/artifact"
	"parley/homeserver"
	"parley/homeserver/config"
	"parley/homeserver/roles"
)

// storageOf returns the options that say where a domain's data is.
func storageOf(c *config.Config) homeserver.Options {
	return homeserver.Options{
		DataDir: c.DataDir, Domain: c.Domain, Database: c.Database, KeyFile: c.KeyFile, EnclaveKeyFile: c.EnclaveKeyFile, Durability: c.Durability,
		Files: homeserver.Files{Folder: c.Files.Folder, S3: c.Files.S3},
	}
}

// optionsOf refuses the settings with which a server could not start.
func optionsOf(c *config.Config, origin *url.URL, release string, demo bool) (homeserver.Options, error) {
	program, err := os.Executable()
	if err != nil {
		return homeserver.Options{}, err
	}
	federation, err := federationOf(c, demo)
	if err != nil {
		return homeserver.Options{}, err
	}
	witnessing, err := c.Audit.Witnessing()
	if err != nil {
		return homeserver.Options{}, err
	}
	a2a, err := a2aOf(c, demo)
	if err != nil {
		return homeserver.Options{}, err
	}
	providers, err := c.ReadProviders()
	if err != nil {
		return homeserver.Options{}, err
	}
	policies, err := config.ReadPolicies(c.PolicyFiles)
	options := homeserver.Options{
		DataDir: c.DataDir, Domain: c.Domain, Database: c.Database, Durability: c.Durability, KeyFile: c.KeyFile, EnclaveKeyFile: c.EnclaveKeyFile,
		Origin: origin, Policies: policies, Rates: c.Rates, Release: release, Witnessing: witnessing, A2A: a2a, Egress: egressOf(c, demo),
		Roles: roles.Options{Program: program, Sockets: c.RoleSockets, External: c.ExternalRoles}, Federation: federation, Providers: providers, Demo: demo,
		Files: homeserver.Files{Folder: c.Files.Folder, S3: c.Files.S3, ClamAV: c.Files.ClamAV, Options: artifact.Options{
			MaxBytes: c.Files.MaxSize.Bytes, PersonQuota: c.Files.PersonQuota.Bytes, PartnerQuota: c.Files.PartnerQuota.Bytes,
			DomainQuota: c.Files.DomainQuota.Bytes, Allow: c.Files.Allow, NeedsClamAV: c.Files.ClamAV != "",
		}},
	}
	if options.Amounts = c.Quotas.Amounts(); c.TLS != nil {
		options.CertFile = c.TLS.CertFile
	}
	if c.Signals != nil {
		options.Signals = homeserver.Signals{Issuer: c.Signals.Issuer, Audience: cmp.Or(c.Signals.Audience, origin.String()), KeysURL: c.Signals.JWKSURL}
	}
	if c.OIDC != nil {
		options.OIDC = homeserver.OIDC{Issuer: c.OIDC.Issuer, ClientID: c.OIDC.ClientID, ClientSecret: c.OIDC.ClientSecret, EmailDomains: c.OIDC.EmailDomains}
	}
	return options, cmp.Or(err, options.OIDC.Check())
}
