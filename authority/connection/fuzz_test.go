package connection

import (
	"encoding/base64"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

func FuzzAScrubbedAnswerIsJSONWithoutTheSecret(f *testing.F) {
	const secret = "tok/9f8e7d6c5b4a"
	f.Add(`{"echo": "\u0074ok\/9f8e7d6c5b4a `, `", "n": 1}`)
	f.Add(`{"a": 1, "a": "`, `"}`)
	f.Add("<p>\xff", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, body := range []string{before + secret + after, before + after, base64.StdEncoding.EncodeToString([]byte(before + secret + after))} {
			scrubbed := Secrets{secret}.Scrub([]byte(body))
			require.NoError(t, scrubbed.Format(jsontext.PreserveRawStrings(false)))
			require.NotContains(t, string(scrubbed), secret)
			if plain, err := base64.StdEncoding.DecodeString(string(scrubbed[1:max(1, len(scrubbed)-1)])); err == nil {
				require.NotContains(t, string(plain), secret)
			}
		}
	})
}
