package search

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzTheIndexHasWhatAQueryMatches(f *testing.F) {
	f.Add("Café İstanbul, 東京タワー 👍🏽", `cafe "東京" 👍`)
	f.Add("мой ﬁle-2", "„file 2”")
	f.Fuzz(func(t *testing.T, body, typed string) {
		if !utf8.ValidString(body) || !utf8.ValidString(typed) {
			return
		}
		indexed := termsOf(units(body))
		for _, text := range []string{typed, body} {
			if q := parseQuery(text); q.matches(body) {
				require.Subset(t, indexed, q.terms())
			}
		}
		if !strings.ContainsAny(body, `"“”„`) {
			require.True(t, parseQuery(`"`+body+`"`).matches(body), "a text is not found by itself")
		}
	})
}
