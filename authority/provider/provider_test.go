package provider

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shippedProfile(t testing.TB, name string) *Profile {
	text, err := Source(name)
	require.NoError(t, err)
	profile := new(Profile)
	require.NoError(t, toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(profile))
	require.NoError(t, profile.Settle())
	return profile
}

func TestEachShippedActionMakesItsRequest(t *testing.T) {
	const (
		repo, issue = `"owner": "acme", "repo": "site"`, `"owner": "acme", "repo": "site", "number": 7`
		period      = `"start": "2030-03-04T15:00:00+01:00", "end": "2030-03-04T16:00:00Z"`
		mail        = "/gmail/v1/users/me"
		calendars   = "/calendar/v3/calendars"
	)
	requests := map[string][2]string{
		"github:repo.read":      {repo, "GET /repos/acme/site"},
		"github:issue.list":     {repo + `, "state": "all", "labels": "a&b=c", "page": 2`, "GET /repos/acme/site/issues?labels=a%26b%3Dc&page=2&state=all"},
		"github:issue.read":     {issue, "GET /repos/acme/site/issues/7"},
		"github:issue.comments": {issue, "GET /repos/acme/site/issues/7/comments"},
		"github:issue.create":   {repo + `, "title": "{body}"`, `POST /repos/acme/site/issues {"title":"{body}"}`},
		"github:issue.comment":  {issue + `, "body": "{effect}\n"`, `POST /repos/acme/site/issues/7/comments {"body":"{effect}\n"}`},
		"github:issue.close":    {issue, `PATCH /repos/acme/site/issues/7 {"state":"closed","state_reason":"completed"}`},
		"github:pull.read":      {issue, "GET /repos/acme/site/pulls/7"},
		"github:pull.merge":     {issue + `, "sha": "6dcb09b", "method": "squash"`, `PUT /repos/acme/site/pulls/7/merge {"merge_method":"squash","sha":"6dcb09b"}`},

		"mail:search": {`"query": "from:dana"`, "GET " + mail + "/threads?q=from%3Adana"},
		"mail:read":   {`"thread": "t1"`, "GET " + mail + "/threads/t1?format=full"},
		"mail:delete": {`"thread": "t1"`, "POST " + mail + "/threads/t1/trash"},
		"mail:send": {`"to": "a@b.example", "subject": "Hi", "text": ""`, "POST " + mail + `/messages/send {"raw":"` + base64.URLEncoding.EncodeToString([]byte(
			"To: a@b.example\r\nSubject: Hi\r\nMessage-ID: <mark@parley.invalid>\r\nMIME-Version: 1.0\r\n"+
				"Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: base64\r\n\r\n")) + `"}`},

		"calendar:list": {period + `, "calendar": "en#holiday@group.example"`,
			"GET " + calendars + "/en%23holiday@group.example/events?orderBy=startTime&singleEvents=true&timeMax=2030-03-04T16%3A00%3A00Z&timeMin=2030-03-04T15%3A00%3A00%2B01%3A00"},
		"calendar:read":   {`"event": "e1"`, "GET " + calendars + "/primary/events/e1"},
		"calendar:cancel": {`"event": "e1"`, "DELETE " + calendars + "/primary/events/e1?sendUpdates=all"},
		"calendar:invite": {period + `, "title": "Demo", "attendee": ["a@b.example", "c@d.example"]`, "POST " + calendars + "/primary/events?sendUpdates=all " +
			`{"attendees":[{"email":"a@b.example"},{"email":"c@d.example"}],"end":{"dateTime":"2030-03-04T16:00:00Z"},"guestsCanInviteOthers":false,` +
			`"id":"mark","start":{"dateTime":"2030-03-04T15:00:00+01:00"},"summary":"Demo"}`},

		"crm:contact.read": {`"contact": "c1"`, "GET /contacts/c1?expand=addresses"},
		"crm:note.add":     {`"contact": "c1", "text": "Hi"`, `POST /contacts/c1/notes {"reference":"mark","text":"Hi"}`},
	}
	for _, name := range append(Shipped, Template) {
		profile := shippedProfile(t, name)
		for action := range profile.Operations {
			var resource map[string]jsontext.Value
			require.NoError(t, json.Unmarshal([]byte("{"+requests[action][0]+"}"), &resource))
			call, err := profile.Call(action, resource)
			require.NoError(t, err)
			r := call.Request("mark")
			assert.Equal(t, requests[action][1], strings.TrimSpace(r.Method+" "+strings.TrimPrefix(r.URL, profile.APIURL)+" "+string(r.Body)))
		}
	}
}

func TestAValueHasOneSpelling(t *testing.T) {
	for kind, values := range map[string][]string{ // The first is good.
		"integer": {`7`, `"7"`, `7.0`, `7e0`, `-7`, `[7]`, `9007199254740993`},
		"boolean": {`true`, `"true"`, `1`},
		"name":    {`".github"`, `".."`, `"a/b"`, `"a%2Fb"`, `"a b"`, `"ａ"`, `"a\n"`, `7`, `null`},
		"email":   {`"o'neil+x@a-b.example"`, `"a@b"`, `"a@b.example."`, `"\"a\"@b.example"`, `"a%c.example@b.example"`, `"c!a@b.example"`, `"a@b.example\n"`, `"а@b.example"`},
		"time":    {`"2030-01-31T15:00:00Z"`, `"2030-01-31T15:00:00"`, `"2030-02-31T15:00:00Z"`},
	} {
		for i, value := range values {
			_, err := Field{Type: kind}.texts(jsontext.Value(value))
			assert.Equal(t, i == 0, err == nil, "%s as %s: %v", value, kind, err)
		}
	}
}

func TestASenderIsLiftedOnlyIfThereIsExactlyOne(t *testing.T) {
	selectors := shippedProfile(t, "gmail").Operations["mail:read"].Result
	for headers, want := range map[string]string{
		`{"name": "FROM", "value": "=?windows-1252?Q?Z=F6e?= <zoe@a.example>"}`:              "zoe@a.example",
		`{"name": "From", "value": "a@a.example"}, {"name": "from", "value": "b@a.example"}`: "",
		`{"name": "From", "value": "a@a.example, b@a.example"}`:                              "",
		`{"name": "Reply-To", "value": "a@a.example"}`:                                       "",
	} {
		thread := `{"from": "planted@a.example", "messages": [{"payload": {"headers": [` + headers + `]}}]}`
		assert.Equal(t, want, Text(Find(Lift(selectors, jsontext.Value(thread)), "/from")), headers)
	}
}
