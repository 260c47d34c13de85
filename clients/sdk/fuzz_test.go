package sdk

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
)

func FuzzAServersURLIsAnEncryptedOrigin(f *testing.F) {
	for _, text := range []string{" Chat.Example.com:443/rooms#x", "localhost:8008", "http://[::1]:80", "http://example.com", "::1:8008", "example.com:443:443"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if origin, err := parseServerURL(text); err == nil {
			require.True(t, origin.Scheme == "https" || spec.IsLoopback(origin.Hostname()))
			again, err := parseServerURL(origin.String())
			require.NoError(t, err)
			require.Equal(t, origin, again)
		}
	})
}
