package keys_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// transit answers as a transit engine does, for one key and one token.
type transit struct {
	sealed atomic.Bool
	kept   sync.Map
}

func (k *transit) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in map[string]string
	_ = json.UnmarshalRead(r.Body, &in)
	plaintext, known := k.kept.Load(in["ciphertext"])
	switch {
	case k.sealed.Load():
		http.Error(w, `{"errors":["Vault is sealed"]}`, http.StatusServiceUnavailable)
	case r.Header.Get("X-Vault-Token") != "token":
		http.Error(w, `{"errors":["permission denied"]}`, http.StatusForbidden)
	case r.URL.Path == "/v1/transit/encrypt/parley":
		ciphertext := "vault:v1:" + spec.RandomName()
		k.kept.Store(ciphertext, in["plaintext"])
		fmt.Fprintf(w, `{"data":{"ciphertext":%q,"key_version":1}}`, ciphertext)
	case r.URL.Path == "/v1/transit/decrypt/parley" && known:
		fmt.Fprintf(w, `{"data":{"plaintext":%q}}`, plaintext)
	default:
		http.Error(w, `{"errors":["encryption key not found"]}`, http.StatusBadRequest)
	}
}

func TestAnOutageOfTheKMSHoldsWorkUntilItEnds(t *testing.T) {
	t.Parallel()
	engine := new(transit)
	kms := httptest.NewServer(engine)
	t.Cleanup(kms.Close)
	s, token := rig.MustStart(t, rig.Options{}), filepath.Join(t.TempDir(), "token")
	alice, bob := s.MustClient(t, "alice"), s.MustClient(t, "bob")
	room, plain := rig.MustCreateRoom(t, "plans", alice, bob), readKey(t, s)
	say(t, alice, room, "before")
	wrap := func(url string) rig.Result {
		return operate(t, s, "domain-key", "wrap", "--kms", url, "--token-file", token)
	}

	require.NoError(t, os.WriteFile(token, []byte("wrong"), 0o600))
	rig.MustExit(t, wrap(kms.URL+"/v1/transit/keys/parley"), 1, "permission denied")
	rig.MustExit(t, wrap(kms.URL), 1, "must be a URL such as")
	require.Equal(t, plain, readKey(t, s))
	require.NoError(t, os.WriteFile(token, []byte("token\r\n"), 0o600))
	rig.MustExit(t, wrap(kms.URL+"/v1/transit/keys/parley"), 0, "Wrapped")
	require.NotContains(t, string(readKey(t, s)), strings.Split(string(plain), "\n")[1])
	rotate(t, alice, spec.DomainKeyKind)
	require.Equal(t, "kms", rig.MustCall(t, alice, spec.ListKeys, nil).Custody)
	wrapped := readKey(t, s)
	require.Equal(t, 2, strings.Count(string(wrapped), "BEGIN PARLEY WRAPPED"))

	engine.sealed.Store(true)
	rig.Eventually(t, "work is held", func() bool { return strings.Contains(s.Log(), "Vault is sealed") })
	rig.MustBeRefused(t, "a send", sendOnce(t, alice, room, "lost"), spec.KeyHold, "domain key")
	require.Equal(t, []string{"before"}, said(t, bob, room))
	rig.MustExit(t, s.CLI(t, "alice", "admin", "doctor"), 1, "key_hold")
	rig.MustCall(t, alice, spec.RevokeHarness, &spec.ByID{ID: string(bob.Identity().Harness)})
	engine.sealed.Store(false)
	rig.Eventually(t, "work goes on", func() bool { return sendOnce(t, alice, room, "after") == nil })

	require.NoError(t, s.Stop())
	engine.sealed.Store(true)
	started := make(chan error, 1)
	go func() { started <- s.Start(t.Context()) }()
	rig.Eventually(t, "it waits to start", func() bool { return strings.Contains(s.Log(), "waits to start") })
	engine.sealed.Store(false)
	require.NoError(t, <-started)
	require.Equal(t, []string{"before", "after"}, said(t, alice, room))
}

func TestAClockBehindTheLogHoldsWorkUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db})
		alice := s.MustClient(t, "alice")
		room := rig.MustCreateRoom(t, "plans", alice)
		// It adds an entry as a replica with a fast clock would.
		ranAhead := func(by time.Duration) {
			s.MustSQL(t, fmt.Sprintf(`INSERT INTO log (position, room, seq, time, messages, hidden, type, person, record)
				SELECT (SELECT max(position) + 1 FROM log), 0, (SELECT max(position) + 1 FROM log), %d, 0, 0, type, person, record FROM log WHERE position = 1`,
				time.Now().Add(by).UnixMilli()))
		}
		ranAhead(10 * time.Second)
		require.NoError(t, sendOnce(t, alice, room, "a small step"))

		ranAhead(24 * 365 * time.Hour)
		rig.Eventually(t, "work is held", func() bool { return strings.Contains(s.Log(), "work is held") })
		rig.MustBeRefused(t, "a send", sendOnce(t, alice, room, "lost"), spec.ClockHold, "accept-clock")
		_, err := sdk.Call(t.Context(), alice.With(sdk.Options{RetryFor: sdk.NoRetry}), spec.GetSelf, nil)
		rig.MustBeRefused(t, "a read", err, spec.ClockHold, "gone back")
		rig.MustExit(t, operate(t, s, "accept-clock", "--yes"), 1, "stop it")
		require.NoError(t, s.Stop())
		rig.MustExit(t, operate(t, s, "accept-clock"), 1, "add --yes")
		rig.MustExit(t, operate(t, s, "accept-clock", "--yes"), 0, "goes on from now")
		rig.MustExit(t, operate(t, s, "accept-clock", "--yes"), 0, "nothing was changed")
		s.MustRestart(t)

		say(t, alice, room, "after")
		require.Equal(t, []string{"a small step", "after"}, said(t, alice, room))
		require.Len(t, rig.MustAudit(t, alice, "clock.accept"), 1)
		_, err = alice.VerifyAudit(t.Context(), nil)
		require.NoError(t, err)
	})
}
