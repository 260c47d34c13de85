package sytest_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// directory plays the company's directory.
type directory struct {
	t          testing.TB
	url, token string
}

type scimAnswer struct {
	Status      int `json:"-"`
	ID          string
	Active      bool
	DisplayName string
	Name        struct{ GivenName, FamilyName string }
	Emails      []struct{ Value string }
	Members     []struct{ Value string }
	Detail      string

	TotalResults int
	Resources    []scimAnswer
}

func (d directory) call(method, path, body string) (answer scimAnswer) {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.url+path, strings.NewReader(body))
	require.NoError(d.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + d.token}, "Content-Type": {"application/scim+json; charset=utf-8"}}
	response := rig.MustDo(d.t, http.DefaultClient, request)
	if len(response.Body) > 0 {
		require.NoError(d.t, json.Unmarshal([]byte(response.Body), &answer, json.MatchCaseInsensitiveNames(true)), "%s", response.Body)
	}
	require.NotContains(d.t, response.Body, "placeholder-password")
	require.NotContains(d.t, response.Body, `"Resources":null`)
	answer.Status = response.Status
	return answer
}

func (d directory) must(status int, method, path, body string) scimAnswer {
	d.t.Helper()
	answer := d.call(method, path, body)
	require.Equal(d.t, status, answer.Status, "%s %s %s: %s", method, path, body, answer.Detail)
	return answer
}

func (d directory) find(path, filter string) []scimAnswer {
	d.t.Helper()
	return d.must(http.StatusOK, http.MethodGet, path+"?filter="+url.QueryEscape(filter), "").Resources
}

func patchBody(operations string) string {
	return `{"schemas":["urn:ietf:params:scim:api:messages:2.0:PatchOp"],"Operations":[` + operations + `]}`
}

func groupBody(name string) string {
	return fmt.Sprintf(`{"schemas":["urn:ietf:params:scim:schemas:core:2.0:Group"],"displayName":%q,"members":[]}`, name)
}

// oktaUser has the provider's subject as externalId, and a password that means nothing.
func oktaUser(e employee, active bool) string {
	return fmt.Sprintf(`{"schemas":["urn:ietf:params:scim:schemas:core:2.0:User"],"userName":%[1]q,"name":{"givenName":%[2]q,"familyName":"Synthetic"},
		"emails":[{"primary":true,"value":%[1]q,"type":"work"}],"locale":"en-US","externalId":%[3]q,"groups":[],"password":"placeholder-password","active":%[4]t}`,
		e.Email, e.Name, e.Subject, active)
}

// entraUser has no address but its user name, and an externalId that is no subject.
func entraUser(e employee) string {
	return fmt.Sprintf(`{"schemas":["urn:ietf:params:scim:schemas:core:2.0:User","urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"],
		"externalId":"nick-%s","userName":%q,"active":true,"meta":{"resourceType":"User"},"roles":[],"addresses":null,
		"urn:ietf:params:scim:schemas:extension:enterprise:2.0:User":{"department":"Sales","manager":"someone"}}`, e.Name, e.Email)
}

func (d directory) add(body string) (path string) {
	d.t.Helper()
	return "/Users/" + d.must(http.StatusCreated, http.MethodPost, "/Users", body).ID
}

func (d directory) patch(path, operations string) scimAnswer {
	d.t.Helper()
	if strings.HasPrefix(path, "/Groups") {
		d.must(http.StatusNoContent, http.MethodPatch, path, patchBody(operations))
	} else {
		d.must(http.StatusOK, http.MethodPatch, path, patchBody(operations))
	}
	return d.must(http.StatusOK, http.MethodGet, path, "")
}

func TestProvisioning(t *testing.T) {
	t.Parallel()
	issuer := startProvider(t)
	rig.EachDatabase(t, func(t *testing.T, database rig.Database) {
		transmitter := startTransmitter(t)
		owner := foundWireDomain(t, rig.Options{Database: database, Config: oidcConfig(issuer, `email_domains = ["open.example"]`+"\n"+transmitter.config())})
		d := directory{t, owner.server.URL + spec.SCIMPath, ""}
		d.must(http.StatusUnauthorized, http.MethodGet, "/Users", "")
		replaced := wireValue[spec.Provisioning](owner.stepUp(http.MethodPost, spec.StartProvisioning.Path, nil))
		d.token = wireValue[spec.Provisioning](owner.stepUp(http.MethodPost, spec.StartProvisioning.Path, nil)).Token
		directory{t, d.url, replaced.Token}.must(http.StatusUnauthorized, http.MethodGet, "/Users", "")
		stored := string(owner.server.MustReadStorage(t))
		require.True(t, strings.Contains(stored, owner.Self.Person.Emails[0].Address), "the search finds what is in clear")
		require.False(t, strings.Contains(stored, d.token), "the database has the token")

		hire := func(name, domain string) employee {
			return employee{string(database) + name, name + "@" + domain, true, name}
		}
		checkDialects(t, d, hire)
		checkJoinersAndLeavers(t, d, owner, hire)
		checkGroups(t, d, owner, hire)
		checkSignals(t, transmitter, owner, issuer, hire)

		lastAdmin := d.add(entraUser(employee{Name: "owner", Email: owner.Self.Person.Emails[0].Address}))
		require.Contains(t, d.must(http.StatusConflict, http.MethodDelete, lastAdmin, "").Detail, "last administrator")
		owner.isRevoked()
		owner.anotherDevice().call(http.MethodDelete, spec.StopProvisioning.Path, nil).ok()
		d.must(http.StatusUnauthorized, http.MethodGet, "/Users", "")
	})
}

func checkDialects(t *testing.T, d directory, hire func(name, domain string) employee) {
	for _, path := range []string{"/ServiceProviderConfig", "/Users?startIndex=1&count=2", "/Groups?count=100"} {
		d.must(http.StatusOK, http.MethodGet, path, "")
	}
	require.Empty(t, d.find("/Users", `userName eq "Una@example.com"`))
	una, vic := d.add(entraUser(hire("una", "example.com"))), d.add(oktaUser(hire("vic", "example.com"), true))
	d.must(http.StatusConflict, http.MethodPost, "/Users", entraUser(hire("UNA", "example.com")))

	patched := d.patch(una, `{"op":"Add","path":"emails[type eq \"work\"].value","value":"first@example.com"},
		{"op":"Replace","path":"emails[type eq \"work\"].value","value":"second@example.com"},{"op":"Add","path":"name.familyName","value":"One"},
		{"op":"replace","value":{"displayName":"Una","name.givenName":"U","urn:ietf:params:scim:schemas:extension:enterprise:2.0:User:employeeNumber":"7"}}`)
	require.Len(t, patched.Emails, 1)
	require.Equal(t, []string{"second@example.com", "Una", "U", "One"}, []string{patched.Emails[0].Value, patched.DisplayName, patched.Name.GivenName, patched.Name.FamilyName})
	require.True(t, d.patch(una, `{"op":"Add","path":"nickName","value":"not kept"}`).Active)
	for _, filter := range []string{`userName eq "Una@example.com"`, `externalId eq "nick-una"`, `emails[type eq "work"].value eq "second@example.com"`, `displayName sw "un" and active eq true`} {
		found := d.find("/Users", filter)
		require.Len(t, found, 1, filter)
		require.Equal(t, una, "/Users/"+found[0].ID)
	}
	require.Empty(t, d.find("/Users", `id eq "`+strings.TrimPrefix(una, "/Users/")+`" and manager eq "someone"`))
	require.Len(t, d.find("/Users", `UserName Eq "una@example.com"`), 1)
	require.True(t, d.must(http.StatusOK, http.MethodPut, una, strings.Replace(entraUser(hire("una", "example.com")), "true", `"True"`, 1)).Active)
	for _, past := range []string{"startIndex=3", "count=0", "count=-1"} {
		page := d.must(http.StatusOK, http.MethodGet, "/Users?aadOptscim062020&"+past, "")
		require.Equal(t, []int{2, 0}, []int{page.TotalResults, len(page.Resources)}, past)
	}
	first, second := d.must(http.StatusOK, http.MethodGet, "/Users?count=1", ""), d.must(http.StatusOK, http.MethodGet, "/Users?startIndex=2&count=1", "")
	require.Equal(t, 2, second.TotalResults)
	require.ElementsMatch(t, []string{una, vic}, []string{"/Users/" + first.Resources[0].ID, "/Users/" + second.Resources[0].ID})

	for _, bad := range [][3]string{
		{http.MethodPost, "/Users", `{"userName":`}, {http.MethodPost, "/Users", strings.Replace(entraUser(hire("x", "example.com")), "x@", `\u0000@`, 1)},
		{http.MethodPatch, una, patchBody(`{"op":"replace","path":"active","value":"perhaps"}`)}, {http.MethodPatch, una, patchBody(`{"op":"remove","path":"userName"}`)},
		{http.MethodPatch, una, patchBody(``)}, {http.MethodGet, "/Users/%00", ""}, {http.MethodGet, "/Users?filter=" + strings.Repeat("(", 500), ""},
	} {
		d.must(http.StatusBadRequest, bad[0], bad[1], bad[2])
	}
	d.must(http.StatusNoContent, http.MethodDelete, vic, "")
	d.must(http.StatusNotFound, http.MethodGet, vic, "")
}

func checkJoinersAndLeavers(t *testing.T, d directory, owner wirePerson, hire func(name, domain string) employee) {
	s := owner.server
	for name, leave := range map[string]func(path string, e employee){
		"entra": func(path string, _ employee) {
			d.patch(path, `{"op":"Add","path":"urn:ietf:params:scim:schemas:extension:enterprise:2.0:User:manager","value":"id"},{"op":"Replace","path":"active","value":"False"}`)
		},
		"oktapatch": func(path string, _ employee) { d.patch(path, `{"op":"replace","value":{"active":false}}`) },
		"oktaput":   func(path string, e employee) { d.must(http.StatusOK, http.MethodPut, path, oktaUser(e, false)) },
		"deleted":   func(path string, _ employee) { d.must(http.StatusNoContent, http.MethodDelete, path, "") },
	} {
		e := hire(name, "example.com")
		require.Empty(t, e.vouch(t, s, "#ticket").SignUp, "before the directory lists them")
		path := d.add(entraUser(e))
		person := e.join(t, s)
		socket := person.socket()
		leave(path, e)
		person.isRevoked()
		socket.isCut()
		require.Empty(t, e.vouch(t, s, "#ticket").SignUp, "after they have left")
		if name == "entra" {
			d.patch(path, `{"op":"Replace","path":"active","value":"True"}`)
			require.NotEqual(t, person.Self.Person.PersonID, e.join(t, s).Self.Person.PersonID)
			person.isRevoked()
		}
	}

	// The directory takes over an account that is there, and overrules an open domain.
	early, barred := hire("early", "open.example"), hire("barred", "open.example")
	person := early.join(t, s)
	d.patch(d.add(oktaUser(early, true)), `{"op":"replace","value":{"active":false}}`)
	person.isRevoked()
	require.NotEmpty(t, barred.vouch(t, s, "#ticket").SignUp)
	d.add(oktaUser(barred, false))
	require.Empty(t, barred.vouch(t, s, "#ticket").SignUp)
}

func checkGroups(t *testing.T, d directory, owner wirePerson, hire func(name, domain string) employee) {
	ids, people := map[string]string{}, map[string]wirePerson{}
	for _, name := range []string{"ann", "ben", "cat", "dan"} {
		ids[name] = strings.TrimPrefix(d.add(oktaUser(hire(name, "example.com"), true)), "/Users/")
		if name != "dan" {
			people[name] = hire(name, "example.com").join(t, owner.server)
		}
	}
	id := d.must(http.StatusCreated, http.MethodPost, "/Groups", groupBody("Sales")).ID
	group := "/Groups/" + id
	d.must(http.StatusConflict, http.MethodPost, "/Groups", groupBody("sales"))
	require.Equal(t, "Selling", d.patch(group, `{"op":"replace","value":{"id":"`+id+`","displayName":"Selling"}}`).DisplayName)
	for _, member := range ids {
		d.patch(group, `{"op":"Add","path":"members","value":[{"$ref":null,"value":"`+member+`","display":"someone"}]}`)
	}
	require.Len(t, d.patch(group, `{"op":"Remove","path":"members","value":[]}`).Members, 4)
	require.Len(t, d.find("/Groups", `displayName eq "selling" and members[value eq "`+ids["ann"]+`"]`), 1)
	require.Len(t, d.find("/Groups", `id eq "`+id+`" and members eq "`+ids["ann"]+`"`), 1)
	require.Empty(t, d.find("/Groups", `id eq "`+id+`" and members eq "nobody"`))
	require.Empty(t, d.must(http.StatusOK, http.MethodGet, group+"?excludedAttributes=members", "").Members)

	create := func(class spec.Class) string {
		room := wireValue[spec.Room](owner.call(http.MethodPost, "/v1/rooms", spec.NewRoom{Key: string(class), Name: "sales", Class: class}))
		return "/v1/rooms/" + string(room.RoomID)
	}
	owner.call(http.MethodPut, create(spec.Sealed)+"/groups/"+id, nil).refused(spec.ClassRefused, "encrypted")
	room := create(spec.Managed)
	owner.call(http.MethodPost, room+"/events", spec.Submission{Type: spec.MemberAdd, Key: "cat", Refs: spec.Refs{Subject: people["cat"].Self.Person.PersonID}}).ok()
	await := func(want ...string) {
		t.Helper()
		rig.Eventually(t, "the members to be "+strings.Join(want, ", "), func() bool {
			var handles []string
			for _, member := range wireValue[spec.MemberPage](owner.get(room + "/members")).Members {
				handles = append(handles, member.Handle)
			}
			slices.Sort(handles)
			return slices.Equal(handles, append(want, "owner"))
		})
	}
	owner.call(http.MethodPut, room+"/groups/"+id, nil).ok()
	await("ann", "ben", "cat")
	hire("dan", "example.com").join(t, owner.server)
	await("ann", "ben", "cat", "dan")
	d.patch(group, `{"op":"Remove","path":"members","value":[{"value":"`+ids["ann"]+`"}]}`)
	await("ben", "cat", "dan")
	d.patch(group, `{"op":"remove","path":"members[value eq \"`+ids["ben"]+`\"]"}`)
	await("cat", "dan")
	d.must(http.StatusNoContent, http.MethodDelete, group, "")
	await("cat") // The group did not bring her.
}
