package config

import (
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/homeserver/api"
)

// It stops short of Load, which would read whatever files the settings name.
func FuzzSettingsMeanTheSameHoweverSaved(f *testing.F) {
	f.Add("listen = \"127.0.0.1:8008\"\nrates.sends = {per_second = 3.5, burst = 7}\n[files]\nmax_size = \"1.5 GiB\"\n")
	f.Add("domain = \"a.test\"\npublic_url = \"https://a.test\"\n[proxy]\ntrusted = [\"10.0.0.0/8\"]\n[oidc]\nissuer = \"https://id.a.test\"\nclient_id = \"p\"\n")
	path := filepath.Join(f.TempDir(), FileName)
	read := func(t *testing.T, saved string) (*Config, error) {
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		text, err := ReadText(path)
		if err != nil {
			return nil, err
		}
		return decode(path, text, api.DefaultRates)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := read(t, text)
		if err != nil {
			require.ErrorContains(t, err, path)
			return
		}
		if !strings.ContainsAny(text, "\r\ufeff\ufffd") && !strings.Contains(text, "nan") {
			again, err := read(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
			require.NoError(t, err)
			require.Equal(t, c, again)
		}
		_ = c.check()
	})
}

func FuzzAnImportStaysInItsFolder(f *testing.F) {
	f.Add("version = 1\n[settings]\npolicy_files = [\"policies/1.cedar\"]\n[files]\n\"policies/1.cedar\" = '" + forbidAll + "'\n")
	path := filepath.Join(f.TempDir(), "export.toml")
	f.Fuzz(func(t *testing.T, text string) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		p, settings, err := readPortable(path)
		if err != nil {
			return
		}
		for name := range p.Files {
			require.True(t, filepath.IsLocal(name) && filepath.Clean(name) == filepath.FromSlash(name), name)
		}
		_, err = decode(FileName, settings, api.DefaultRates)
		require.NoError(t, err)
	})
}

func FuzzSizesAndNetworksReadBack(f *testing.F) {
	for _, text := range []string{"1.5 GiB", "500MB", "10.0.0.0/24", "::1", "::ffff:10.0.0.1", "::ffff:10.0.0.0/104", "::ffff:0:0/8"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size, again Size
		if size.UnmarshalText([]byte(text)) == nil && size.Bytes < 1<<53 {
			require.NoError(t, again.UnmarshalText([]byte(strconv.FormatInt(size.Bytes, 10))))
			require.Equal(t, size, again)
		}
		var network Network
		if network.UnmarshalText([]byte(text)) == nil {
			first, _, _ := strings.Cut(text, "/")
			require.True(t, (&Proxy{Trusted: []Network{network}}).Trusts(netip.MustParseAddr(first)), "it does not hold its own address")
		}
	})
}
