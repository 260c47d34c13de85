package rules_test

import (
	"fmt"
	"html"
	"net/url"
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"parley/authority/lease/rules"
	"parley/spec"
)

func FuzzAMissionAllowsOnlyWhatItLists(f *testing.F) {
	f.Add(`{"objective": "Reply", "expires_in": "2d", "budget": {"calls": 3, "spend": 2},
		"allow": [{"action": "mail:read", "resource": {"/a/*/b": [1, "x"], "p": {"under": "/d"}}, "cost_field": "n"}, {"action": "mail:send"}],
		"deny": [{"action": "mail:*", "resource": {"to": "x@y.example"}}],
		"bind": [{"action": "mail:send", "field": "to", "from": {"action": "mail:read", "pointer": "/from", "max_age": "5m"}}]}`,
		"mail:read", `{"a": [{"b": 1}], "p": "/d/e", "n": 1, "to": "a@b.example"}`)
	f.Fuzz(func(t *testing.T, text, action, resource string) {
		written, err := spec.ParseMission([]byte(text))
		if err != nil {
			return
		}
		mission, err := rules.Compile(written)
		if err != nil {
			require.NotEmpty(t, spec.CodeOf(err), err)
			return
		}
		w := &world{t: t, now: epoch}
		leases, _ := w.issue(mission, nil)
		shown := strings.ReplaceAll(mission.Describe("ann", leases[0].GrantState), "\n", "")
		require.False(t, strings.ContainsFunc(shown, spec.IsControl), "the approver is shown %q", shown)
		asked, err := rules.NewRequest(action, []byte(resource), spec.DoorSDK)
		if err != nil {
			return
		}
		if verdict, _ := w.call(leases, asked); verdict.Objection == "" {
			var listed []string
			for _, rule := range written.Allow {
				listed = append(listed, rule.Action)
			}
			require.Contains(t, listed, action)
		}
	})
}

func allows(t *testing.T, members, value string) bool {
	w, leases := start(t, members)
	asked, err := rules.NewRequest("file:read", fmt.Appendf(nil, `{"path": %s}`, spec.MustEncode(value)), spec.DoorSDK)
	return err == nil && rules.Judge(leases, asked, w.now).Objection == ""
}

func FuzzAnAllowedPathStaysInItsFolder(f *testing.F) {
	for _, below := range []string{"a/b.txt", "a/../..", "%2e%2e/x", "&period;./x", "．．/x"} {
		f.Add("/work/" + below)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if !utf8.ValidString(name) || !allows(t, `"allow": [{"action": "file:read", "resource": {"path": {"under": "/work"}}}]`, name) {
			return
		}
		for range 3 { // as a service might read it, and the one behind that
			require.True(t, strings.HasPrefix(path.Clean(strings.ReplaceAll(name, `\`, "/"))+"/", "/work/"), "it leads to %q", name)
			if unescaped, err := url.PathUnescape(name); err == nil {
				name = unescaped
			}
			name = norm.NFKC.String(html.UnescapeString(name))
		}
	})
}

func FuzzWhatIsDeniedIsDeniedInAnySpelling(f *testing.F) {
	f.Add("/home/ann/", "/id", uint8(0))
	f.Add("Straße", "", uint8(1))
	f.Add("", "?é", uint8(2))
	spellings := []func(string) string{strings.ToUpper, url.PathEscape, norm.NFD.String, html.EscapeString}
	f.Fuzz(func(t *testing.T, before, after string, spelling uint8) {
		name := spellings[int(spelling)%len(spellings)](strings.ToValidUTF8(before+"/secrets/"+after, ""))
		require.False(t, allows(t, `"allow": [{"action": "file:read"}], "deny": [{"action": "file:*", "resource": {"path": "secrets"}}]`, name), name)
	})
}
