package keys_test

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/keys"
)

// Tokens, cursors, links and tickets are all opaque. One that was wrapped as it was copied still opens.
func FuzzOpaqueTextOpensOnlyUnedited(f *testing.F) {
	codec := keys.New().Opaque(keys.Tokens, "first")
	f.Add([]byte("value"), uint8(0), uint8(0), "")
	f.Add([]byte("value"), uint8(0), uint8(1), "g")
	f.Add([]byte("value"), uint8(4), uint8(0), "\n")
	f.Fuzz(func(t *testing.T, value []byte, from, length uint8, inserted string) {
		issued := codec.Encode(value)
		start := int(from) % len(issued)
		text := issued[:start] + inserted + issued[min(len(issued), start+int(length)):]
		got, ok := codec.Decode(text)
		require.Equal(t, strings.NewReplacer("\r", "", "\n", "").Replace(text) == issued, ok)
		require.True(t, !ok || bytes.Equal(got, value))
	})
}

func FuzzAKeyFileIsReadWholeOrRefused(f *testing.F) {
	block := pem.EncodeToMemory(&pem.Block{Type: "PARLEY DOMAIN KEY", Bytes: make([]byte, 32)})
	f.Add(block)
	f.Add(append([]byte("\ufeff"), bytes.Repeat(bytes.ReplaceAll(block, []byte("\n"), []byte("\r\n")), 2)...))
	f.Add(append(bytes.Replace(block, []byte("BEGIN"), []byte("BEGlN"), 1), block...))
	path := filepath.Join(f.TempDir(), "domain.key")
	f.Fuzz(func(t *testing.T, file []byte) {
		if bytes.Contains(file, []byte("://")) {
			t.Skip("it could name a KMS, which would be called")
		}
		require.NoError(t, os.WriteFile(path, file, 0o600))
		if domain, err := keys.Load(path); err != nil {
			require.ErrorContains(t, err, path)
		} else {
			require.Len(t, domain.Secret(keys.Check), 32)
			require.Equal(t, bytes.Count(file, []byte("-----BEGIN")), bytes.Count(file, []byte("-----END")), "a key is passed over")
		}
	})
}
