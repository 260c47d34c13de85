package provider

import (
	"encoding/base64"
	"maps"
	"net/mail"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/require"
)

// keepsItsShape checks that no value adds to the request that a profile prescribes.
func keepsItsShape(t *testing.T, profile *Profile, action, given string) (body []byte) {
	var resource map[string]jsontext.Value
	if json.Unmarshal([]byte(given), &resource) != nil {
		return nil
	}
	call, err := profile.Call(action, resource)
	if err != nil {
		return nil
	}
	request, operation := call.Request("mark"), profile.Operations[action]
	rest, inside := strings.CutPrefix(request.URL, profile.APIURL+"/")
	require.True(t, inside, request.URL)
	segments, query, _ := strings.Cut("/"+rest, "?")
	require.Equal(t, strings.Count(operation.Path, "/"), strings.Count(segments, "/"), request.URL)
	require.Equal(t, strings.Count(path.Clean(operation.Path), "/"), strings.Count(path.Clean(segments), "/"), request.URL)
	values, err := url.ParseQuery(query)
	require.NoError(t, err)
	for name := range values {
		require.Contains(t, operation.Query, name)
	}
	require.Equal(t, operation.Body != nil, jsontext.Value(request.Body).IsValid(), "%s", request.Body)
	call.Reconciliation("mark")
	return request.Body
}

func FuzzAProfileThatSettlesMakesItsRequests(f *testing.F) {
	template, err := Source(Template)
	require.NoError(f, err)
	var uncommented strings.Builder
	for line := range strings.Lines(template) {
		if !strings.HasPrefix(line, "#") {
			uncommented.WriteString(line)
		}
	}
	f.Add(uncommented.String(), `{"contact": "c1", "text": "Hi"}`)
	f.Add(uncommented.String(), `{"contact": "c1"}`)
	f.Fuzz(func(t *testing.T, text, resource string) {
		profile := new(Profile)
		if toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(profile) != nil || profile.Settle() != nil {
			return
		}
		for action := range profile.Operations {
			keepsItsShape(t, profile, action, resource)
		}
	})
}

func FuzzValuesStayInTheirFields(f *testing.F) {
	f.Add(`{"owner": "acme", "repo": "site", "number": 7}`)
	f.Add(`{"to": ["a@b.example"], "subject": "Hé =?x?=", "text": "Hi"}`)
	f.Add(`{"start": "2030-03-04T15:00:00+01:00", "end": "2030-03-04T16:00:00Z", "calendar": "a#b"}`)
	var profiles []*Profile
	for _, name := range Shipped {
		profiles = append(profiles, shippedProfile(f, name))
	}
	f.Fuzz(func(t *testing.T, resource string) {
		for _, profile := range profiles {
			for action, operation := range profile.Operations {
				if body := keepsItsShape(t, profile, action, resource); body != nil && operation.Mail != nil {
					raw, _ := base64.URLEncoding.DecodeString(Text(Find(body, "/raw")))
					message, err := mail.ReadMessage(strings.NewReader(string(raw)))
					require.NoError(t, err)
					require.Equal(t, []string{"Content-Transfer-Encoding", "Content-Type", "Message-Id", "Mime-Version", "Subject", "To"}, slices.Sorted(maps.Keys(message.Header)))
				}
			}
		}
	})
}

func FuzzASelectorFindsOnlyWhatIsThere(f *testing.F) {
	f.Add([]byte(`{"from": "planted", "headers": [{"name": "From", "value": "Dana <d@b.example>"}]}`), "/headers/name=from/value")
	f.Fuzz(func(t *testing.T, answer []byte, pointer string) {
		if value := jsontext.Value(answer); !value.IsValid() || value.Kind() != '{' {
			return
		}
		require.Contains(t, string(answer), string(Find(answer, pointer)))
		if from := Find(Lift(map[string]Selector{"from": {Find: pointer, As: "address"}}, answer), "/from"); from != nil {
			mailbox, err := addresses.Parse(Text(Find(answer, pointer)))
			require.NoError(t, err)
			require.Equal(t, mailbox.Address, Text(from))
		}
	})
}
