package harness

import (
	"net/url"
	"strings"

	"parley/spec"
)

// ProviderHost says where what the agent reads goes, as a sealed room shows it. A
// sandbox has no network, so that is its model's provider or nowhere.
func (c Config) ProviderHost() string {
	address, err := url.Parse(c.ProviderURL)
	if c.ProviderURL == "" || err == nil && spec.IsLoopback(address.Hostname()) {
		return spec.LocalProvider
	} else if err != nil {
		return c.ProviderURL
	}
	return strings.ToLower(address.Hostname())
}

// LaunchesWithItsProvider reports whether the harness, started by its owner and so with
// their own settings, uses the same provider unless they have seen to it that it does not.
func (c Config) LaunchesWithItsProvider() bool {
	return c.Kind == Exec || c.ProviderHost() == map[Kind]string{Claude: "api.anthropic.com", Codex: "api.openai.com"}[c.Kind]
}
