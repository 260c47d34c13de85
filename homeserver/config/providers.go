package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"parley/authority/connection"
	"parley/authority/provider"
	"parley/spec"
)

// Provider lets people connect accounts at an outside service.
type Provider struct {
	// Profile is a shipped profile's name or a file, such as crm.toml. By default it is the provider's own name.
	Profile          string `toml:"profile"`
	ClientID         string `toml:"client_id"`
	ClientSecret     string `toml:"client_secret"`
	ClientSecretFile string `toml:"client_secret_file"`
	// APIURL and OAuthOrigin move a profile to another installation of its service.
	APIURL      string `toml:"api_url"`
	OAuthOrigin string `toml:"oauth_origin"`
}

var providerName = spec.Pattern(`^[a-z][a-z0-9-]{0,39}$`)

// ReadProviders reads the profile and the secret of each provider.
func (c *Config) ReadProviders() (map[string]*connection.Provider, error) {
	all := map[string]*connection.Provider{}
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		p, err := c.Providers[name].read(name, filepath.Dir(c.File))
		if err != nil {
			return nil, fmt.Errorf("[providers.%s]: %w", name, err)
		}
		all[name] = p
	}
	return all, nil
}

func (p Provider) read(name, folder string) (*connection.Provider, error) {
	if !providerName().MatchString(name) {
		return nil, errors.New("a provider's name is up to 40 lower-case letters, digits and dashes")
	}
	source := cmp.Or(p.Profile, name)
	if resolve(folder, &p.ClientSecretFile); isProfileFile(source) {
		resolve(folder, &source)
	}
	profile, err := ReadProfile(source)
	if err = cmp.Or(err, readSecret("client_secret", &p.ClientSecret, p.ClientSecretFile)); err != nil {
		return nil, err
	}
	profile.APIURL = cmp.Or(p.APIURL, profile.APIURL)
	if o := profile.OAuth; o != nil && p.OAuthOrigin != "" {
		for _, address := range []*string{&o.AuthorizeURL, &o.DeviceURL, &o.TokenURL, &o.RevokeURL, &profile.ManageURL} {
			if parsed, _ := url.Parse(*address); *address != "" { // The profile has been checked.
				*address = strings.TrimSuffix(p.OAuthOrigin, "/") + parsed.RequestURI()
			}
		}
	}
	switch {
	case p.ClientID == "" && (profile.APIKey == nil || p.ClientSecret != ""):
		return nil, fmt.Errorf("register an OAuth client at %s, and set client_id", profile.Title)
	case p.ClientID != "" && profile.OAuth == nil:
		return nil, errors.New("it has a client_id, but its profile has no [oauth]")
	}
	return &connection.Provider{Profile: profile, Name: name, ClientID: p.ClientID, ClientSecret: p.ClientSecret}, profile.Settle()
}

func isProfileFile(source string) bool { return strings.ContainsAny(source, `./\`) }

// ReadProfile reads and checks a provider's profile: a file, or one that is shipped.
func ReadProfile(source string) (*provider.Profile, error) {
	read := provider.Source
	if isProfileFile(source) {
		read = ReadText
	}
	text, err := read(source)
	if err != nil {
		return nil, err
	}
	return parseProfile(source, text)
}

func parseProfile(source, text string) (*provider.Profile, error) {
	profile := new(provider.Profile)
	if err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(profile); err != nil {
		return nil, locate(source, err)
	}
	if err := profile.Settle(); err != nil {
		return nil, errors.New(source + ": " + strings.ReplaceAll(err.Error(), "\n", "\n"+source+": "))
	}
	return profile, nil
}
