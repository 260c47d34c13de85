package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/authority/provider"
	"parley/homeserver/api"
)

const forbidAll = `@id("closed") forbid (principal, action, resource);`

func exported(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	profile, err := provider.Source("github")
	require.NoError(t, err)
	for name, text := range map[string]string{"local.cedar": forbidAll, "crm.toml": profile, FileName: `
		database = "postgres://parley:hunter2@db/parley" # or hunter2 at the other one
		policy_files = ["local.cedar"]
		rates.sends = {per_second = 3.5, burst = 7}
		oidc = {issuer = "https://id.example.com", client_id = "parley", client_secret = "hunter2"}
		files.s3 = {endpoint = "https://s3.example.com", bucket = "files", access_key = "parley", secret_key = "hunter2"}
		providers.crm = {profile = "crm.toml", client_id = "parley", client_secret = "hunter2"}`} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	c, err := Load(Flags{DataDir: folder}, api.DefaultRates)
	require.NoError(t, err)
	text, err := c.Export()
	require.NoError(t, err)
	return string(text)
}

func importText(t *testing.T, text, folder string) ([]string, error) {
	file := filepath.Join(t.TempDir(), "settings.toml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return Import(file, folder)
}

func TestAnExportHasAllButTheSecrets(t *testing.T) {
	text, folder := exported(t), t.TempDir()
	assert.NotContains(t, text, "hunter2")
	secrets, err := importText(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), folder)
	require.NoError(t, err)
	require.Len(t, secrets, 4)
	_, err = Load(Flags{DataDir: folder}, api.DefaultRates)
	require.ErrorContains(t, err, "database_file", "it must not fall back to SQLite")
	for _, secret := range secrets {
		require.NoError(t, os.WriteFile(filepath.Join(folder, secret), []byte("postgres://rebound"), 0o600))
	}
	c, err := Load(Flags{DataDir: folder}, api.DefaultRates)
	require.NoError(t, err)
	policies, err := ReadPolicies(c.PolicyFiles)
	require.NoError(t, err)
	providers, err := c.ReadProviders()
	require.NoError(t, err)
	assert.Equal(t, []any{api.Rate{PerSecond: 3.5, Burst: 7}, forbidAll, "postgres://rebound", "postgres://rebound"},
		[]any{c.Rates.Sends, policies[0].Text, c.OIDC.ClientSecret, providers["crm"].ClientSecret})
	_, err = importText(t, text, folder)
	require.ErrorContains(t, err, "overwrites nothing")
}

func TestABadImportWritesNothing(t *testing.T) {
	text := exported(t)
	for cause, edit := range map[string][2]string{
		"oidc.skip_verification": {"[settings.oidc]", "[settings.oidc]\nskip_verification = true"},
		"newer release":          {"version = 1", "version = 2\nmore = 1"},
		"no version":             {"version = 1", ""},
		"needs TLS":              {"[settings]", "[settings]\nlisten = ':80'"},
		"not directly in":        {"[files]", "[files]\n'policies/../../outside' = 'x'"},
		"lacks the policies":     {"['policies/", "['policies/other-"},
		"lacks the profile":      {"profile = 'providers/", "profile = 'providers/other-"},
		"skip_tls":               {"[oauth]", `skip_tls = true\n[oauth]`},
		"local.cedar":            {"forbid (", "forbade ("},
	} {
		folder := filepath.Join(t.TempDir(), "new")
		require.Contains(t, text, edit[0])
		_, err := importText(t, strings.Replace(text, edit[0], edit[1], 1), folder)
		require.ErrorContains(t, err, cause)
		assert.NoDirExists(t, folder)
	}
}
