package scim

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	protocol "github.com/elimity-com/scim"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// oneUser stands in for the database, behind the real parsers.
type oneUser struct {
	protocol.ResourceHandler
	user
}

func (o *oneUser) Patch(_ *http.Request, _ string, operations []protocol.PatchOperation) (protocol.Resource, error) {
	for _, op := range operations {
		if op.Path != nil {
			patchUser(o.attributes, op)
		}
	}
	o.email()
	return o.resource(), nil
}

func (o *oneUser) GetAll(_ *http.Request, params protocol.ListRequestParams) (protocol.Page, error) {
	p := newPager(params)
	p.offer(o.resource())
	return p.page, nil
}

// askOfOneUser returns the user's attributes after a request, which must be served or refused as the client's fault.
func askOfOneUser(t *testing.T, method, target string, body []byte) map[string]any {
	held := &oneUser{user: user{id: "1", attributes: map[string]any{
		"userName": "ann", "active": true, "name": map[string]any{"givenName": "Ann"}, "emails": []any{map[string]any{"type": "work", "value": "ann@a.test"}},
	}}}
	server, err := protocol.NewServer(&protocol.ServerArgs{
		ServiceProviderConfig: &protocol.ServiceProviderConfig{MaxResults: maxResults, SupportFiltering: true, SupportPatch: true},
		ResourceTypes:         []protocol.ResourceType{{Name: "User", Endpoint: "/Users", Schema: userSchema(), Handler: held}},
	})
	require.NoError(t, err)
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), method, target, bytes.NewReader(body))
	if err := prepare(w, r); err != nil {
		w.Code = faultOf(err).Status
	} else {
		server.ServeHTTP(w, r)
	}
	require.Less(t, w.Code, http.StatusInternalServerError, w.Body.String())
	return held.attributes
}

func FuzzAPatchChangesOnlyWhatIsKept(f *testing.F) {
	for _, op := range []string{
		`"op": "Replace", "path": "emails[type eq \"work\"].value", "value": "b@a.test"`,
		`"op": "replace", "value": {"active": false, "name.familyName": "B", "title": "x", "externalId": null}`,
		`"op": "add", "path": "emails", "value": [{"value": "c@a.test", "primary": true}]`,
		`"op": "remove", "path": "urn:ietf:params:scim:schemas:core:2.0:User:emails[primary eq true or value co \"a\"]"`,
	} {
		f.Add(op)
	}
	f.Fuzz(func(t *testing.T, op string) {
		body := `{"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": [{` + op + `}]}`
		attributes := askOfOneUser(t, http.MethodPatch, "/Users/1", []byte(body))
		for name := range attributes {
			require.Contains(t, append([]string{"externalId", "id", "meta", "schemas"}, userAttributes...), name)
		}
		_, err := json.Marshal(attributes)
		require.NoError(t, err)
	})
}

func FuzzAFilterIsAnsweredOrRefused(f *testing.F) {
	f.Add(`emails[type eq "work"].value eq "ann@a.test"`)
	f.Add(`not (userName sw "b") and (active eq true or name.givenName pr) or meta.created gt "2030-01-01T00:00:00Z"`)
	f.Add(strings.Repeat("(", 100))
	f.Fuzz(func(t *testing.T, filter string) {
		require.Equal(t, "ann", askOfOneUser(t, http.MethodGet, "/Users?filter="+url.QueryEscape(filter), nil)["userName"])
	})
}
