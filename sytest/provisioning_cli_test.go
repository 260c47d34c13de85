package sytest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestProvisioningFromTheTerminal(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice", "bob", "carol", "dave"}})
	alice := s.MustClient(t, "alice")
	require.NotZero(t, s.CLI(t, "bob", "admin", "scim", "start").Code)
	var started spec.Provisioning
	require.NoError(t, json.Unmarshal([]byte(s.MustCLI(t, "alice", "--json", "admin", "scim", "start")), &started))
	d := directory{t, s.URL + spec.SCIMPath, started.Token}
	require.NotContains(t, s.MustCLI(t, "alice", "admin", "scim", "status"), started.Token)
	require.Contains(t, s.MustCLI(t, "alice", "admin", "doctor"), "Set [oidc]")

	d.must(http.StatusCreated, http.MethodPost, "/Groups", groupBody("Sales EMEA"))
	rig.MustCreateRoom(t, "sales", s.MustClient(t, "bob"), alice)
	followed := func() bool {
		return strings.Contains(s.MustCLI(t, "bob", "--json", "room", "group", "list", "sales"), `"linked":true`)
	}
	require.Contains(t, s.CLI(t, "bob", "room", "group", "follow", "sales", "Sails").Stderr, "no group")
	require.NotZero(t, s.CLI(t, "alice", "room", "group", "follow", "sales", "Sales EMEA").Code, "a member who is no owner")
	s.MustCLI(t, "bob", "room", "group", "follow", "sales", " sales emea")
	require.True(t, followed())
	s.MustCLI(t, "bob", "room", "group", "unfollow", "sales", "Sales EMEA")
	require.False(t, followed())

	// An account that gets its address after the directory has listed it is still ended, even if the user is renamed as they go.
	for name, leave := range map[string]func(path string){
		"carol": func(path string) { d.must(http.StatusNoContent, http.MethodDelete, path, "") },
		"dave": func(path string) {
			d.patch(path, `{"op":"Replace","path":"userName","value":"0123dave@late.example"},{"op":"Replace","path":"active","value":"False"}`)
		},
	} {
		path, person := d.add(entraUser(employee{Name: name, Email: name + "@late.example"})), s.MustClient(t, name)
		rig.MustCall(t, alice, spec.SetEmail, &spec.ToPerson[spec.EmailChange]{Person: name, Body: spec.EmailChange{Email: name + "@late.example"}})
		rig.MustCall(t, person, spec.GetSelf, nil)
		leave(path)
		_, err := sdk.Call(t.Context(), person, spec.GetSelf, nil)
		rig.MustBeRefused(t, name+", who has left", err, spec.Revoked, "")
	}

	d.add(entraUser(employee{Name: "stays", Email: "stays@late.example"}))
	s.MustCLI(t, "alice", "admin", "scim", "stop")
	d.must(http.StatusUnauthorized, http.MethodGet, "/Users", "")
	require.Contains(t, s.MustCLI(t, "alice", "admin", "doctor"), "are not offboarded")
}
