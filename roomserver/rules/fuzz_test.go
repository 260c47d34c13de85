package rules_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/roomserver/rules"
)

func FuzzAMentionIsInTheTextAndNotInCode(f *testing.F) {
	f.Add("@Ann, @bob/helper@b.test. `@code` ann@a.test https://a.test/@x \\@y")
	f.Fuzz(func(t *testing.T, body string) {
		names := rules.MentionedHandles(body)
		var again string
		for _, name := range names {
			require.Contains(t, strings.ToLower(body), "@"+name)
			again += " @" + name
		}
		require.Equal(t, names, rules.MentionedHandles(again))
		require.Empty(t, rules.MentionedHandles("```\n"+strings.ReplaceAll(body, "`", "")+"\n```"))
	})
}
