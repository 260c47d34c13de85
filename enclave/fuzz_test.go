package enclave

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAKeyReadsBack(f *testing.F) {
	f.Add((&key{root: make([]byte, rootBytes), replaces: "0123abcd"}).encode())
	f.Fuzz(func(t *testing.T, file []byte) {
		if k, err := parseKey(file, "key"); err == nil {
			again, err := parseKey(k.encode(), "key")
			require.NoError(t, err)
			require.Equal(t, k.encode(), again.encode())
		}
	})
}
