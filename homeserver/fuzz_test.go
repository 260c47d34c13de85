package homeserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"net/url"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/homeserver/api"
	"parley/internal/identity/tokens"
	"parley/roomserver"
	"parley/spec"
)

// assembled returns a server, which alone knows every feature's event types.
func assembled(f *testing.F) *Server {
	s, err := Open(f.Context(), Options{DataDir: f.TempDir(), Origin: &url.URL{Scheme: "http", Host: "localhost"}, Rates: api.DefaultRates})
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, s.Close()) })
	return s
}

func FuzzAnEventIsJudgedByItsMeaning(f *testing.F) {
	for kind, content := range map[spec.EventType]string{
		spec.Message:         `{"body": "hi", "files": [{"artifact_id": "f", "name": "a", "size": 1}]}`,
		spec.MessageEdit:     `{"ciphertext": "AAAA", "epoch": 1, "wake": ["a/b@c"]}`,
		spec.ReactionAdd:     `{"emoji": "👍🏽"}`,
		spec.RoomCreate:      `{"name": "a", "kind": "room"}`,
		spec.RoomUpdate:      `{"topic": "a"}`,
		spec.MemberRole:      `{"role": "admin"}`,
		spec.MeetingSchedule: `{"start": "2030-01-01T00:00:00Z", "end": "2030-01-01T01:00:00Z", "agenda": ["a"]}`,
		spec.VoteOpen:        `{"question": "a", "options": ["b", "c"]}`,
		spec.TaskAssign:      `{"to": ["a@b"], "body": "c", "schema": {"type": "object", "properties": {"a": {"pattern": "b"}}}, "response": {"schema_id": "d"}}`,
		spec.TaskComplete:    `{"fence": 1, "body": "a"}`,
		spec.TaskPartition:   `{"recipient": "a@b", "resource": "c"}`,
		spec.TaskFactEvent:   `{"state": "completed", "recipient": "a@b"}`,
		spec.SealedCommit:    `{"commit": "AAAA", "devices": ["d"]}`,
		spec.SealedAgents:    `{"providers": ["a"]}`,
	} {
		f.Add(string(kind), []byte(content))
	}
	s := assembled(f)
	const event, person = "e_1_a:a.test", "p_0123456789abcdef:a.test"
	f.Fuzz(func(t *testing.T, kind string, content []byte) {
		var spaced []byte
		if value := new(any); json.Unmarshal(content, value) == nil && content[0] == '{' {
			spaced = append([]byte("{\r\n "), content[1:]...)
		}
		for _, room := range []spec.RoomID{"r_a:a.test", "r_c3_a:a.test"} {
			for _, refs := range []spec.Refs{{}, {Target: event}, {Subject: person}} {
				parse := func(content []byte) error {
					return s.rooms.Parse(&roomserver.Arrival{ChainEntry: spec.ChainEntry{Payload: content}, Envelope: &spec.Envelope{Room: room, Type: spec.EventType(kind), Refs: refs}})
				}
				err := parse(content)
				if err != nil {
					require.True(t, spec.CodeOf(err) != "" && utf8.ValidString(err.Error()), "a client cannot be sent %q", err)
				}
				if spaced != nil {
					require.Equal(t, spec.CodeOf(err), spec.CodeOf(parse(spaced)))
				}
			}
		}
	})
}

func FuzzAProofIsForOneRequestAndMoment(f *testing.F) {
	f.Add(`"htm": "GET", "htu": "http://LOCALHOST/v1/me?a#b", "jti": "0123456789abcdef"`, 0.5, "")
	s := assembled(f)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(f, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, (&jose.SignerOptions{EmbedJWK: true}).WithType("dpop+jwt"))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, members string, age float64, suffix string) {
		issued, err := json.Marshal(float64(time.Now().Unix()) - age)
		if err != nil {
			return
		}
		claims := []byte(`{"iat": ` + string(issued) + `, ` + members + `}`)
		signed, err := signer.Sign(claims)
		require.NoError(t, err)
		proof, _ := signed.CompactSerialize()
		if _, err := s.tokens.Verify(t.Context(), tokens.Request{Method: "GET", Path: "/v1/me", Proof: proof + suffix}); err != nil {
			require.Equal(t, spec.InvalidProof, spec.CodeOf(err), err)
			return
		}
		var said map[string]any
		require.NoError(t, json.Unmarshal(claims, &said))
		require.Equal(t, "GET", said["htm"])
		require.Regexp(t, `(?i)^http://(.*@)?localhost/`, said["htu"])
		require.InDelta(t, 0, age, 2*spec.ProofMaxAge.Seconds())
	})
}
