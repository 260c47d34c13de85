package account_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/identity/account"
)

func FuzzAnEmailHasOneSpelling(f *testing.F) {
	for _, text := range []string{" Ann.B+x@Example.com\r\n", `"a@b"@example.com`, "Ann <a@example.com>", "é@例.jp"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := account.ParseEmail(text); err == nil {
			require.Equal(t, 1, strings.Count(address, "@"), "its domain is in doubt")
			again, err := account.ParseEmail(" " + address)
			require.NoError(t, err)
			require.Equal(t, address, again)
		}
	})
}
