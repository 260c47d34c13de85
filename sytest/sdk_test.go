package sytest_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// meddler sees each answer of the real server before the SDK does.
type meddler func(*http.Response) error

func (m meddler) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if err := m(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (m meddler) on(c *sdk.Client) *sdk.Client {
	return c.With(sdk.Options{HTTP: &http.Client{Transport: m}})
}

// forging alters the answers to the requests whose path ends in name.
func forging[T any](name string, alter func(*T)) meddler {
	return func(response *http.Response) error {
		if filepath.Base(response.Request.URL.Path) != name {
			return nil
		}
		defer response.Body.Close()
		var answer T
		err := json.UnmarshalRead(response.Body, &answer)
		alter(&answer)
		response.Body = io.NopCloser(bytes.NewReader(spec.MustEncode(answer)))
		return err
	}
}

// editProfile changes a field of a profile on disk, and returns the profile as it was.
func editProfile(t *testing.T, dir string, edit func(profile map[string]any)) string {
	t.Helper()
	path := filepath.Join(dir, sdk.ProfileFile)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var profile map[string]any
	require.NoError(t, json.Unmarshal(data, &profile))
	edit(profile)
	require.NoError(t, os.WriteFile(path, spec.MustEncode(profile), 0o600))
	return string(data)
}

func ageTokens(profile map[string]any) {
	profile["tokens"].(map[string]any)["refresh_at"] = time.Unix(0, 0)
}

func pinOtherKeys(profile map[string]any) {
	for _, key := range profile["keys"].([]any) {
		key.(map[string]any)["key"] = bytes.Repeat([]byte{7}, 32)
	}
}

// savedProfile enrols one more harness of a person, in a folder of its own.
func savedProfile(t *testing.T, s *rig.Server, name string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "profile")
	require.NoError(t, s.MustEnrol(t, name).Save(dir))
	return dir
}

func mustOpen(t *testing.T, dir string) *sdk.Client {
	t.Helper()
	client, err := sdk.Open(dir, sdk.Options{})
	require.NoError(t, err)
	return client
}

func TestSDKCalls(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice := s.MustClient(t, "alice")

	t.Run("a lost reply is repeated only where that is safe", func(t *testing.T) {
		room, requests := rig.MustCreateRoom(t, "lossy", alice), 0
		lossy := meddler(func(*http.Response) error {
			if requests++; requests%2 == 1 {
				return io.ErrUnexpectedEOF
			}
			return nil
		}).on(alice)
		rig.MustSubmit(t, lossy, room, sdk.Message("once"))
		require.Equal(t, 2, requests)
		require.Equal(t, []string{"once"}, rig.Messages(rig.MustHistory(t, alice, room)))

		_, err := sdk.Call(t.Context(), lossy, spec.Invite, &spec.WithBody[spec.NewInvitation]{Body: spec.NewInvitation{Email: "dan@example.com"}})
		require.ErrorIs(t, err, sdk.ErrUnreachable)
		require.Equal(t, 3, requests)
	})

	t.Run("retrying ends", func(t *testing.T) {
		dead := meddler(func(*http.Response) error { return io.EOF })
		_, err := sdk.Call(t.Context(), alice.With(sdk.Options{HTTP: &http.Client{Transport: dead}, RetryFor: 100 * time.Millisecond}), spec.GetSelf, nil)
		require.ErrorIs(t, err, sdk.ErrUnreachable)
	})

	t.Run("content arrives byte for byte", func(t *testing.T) {
		room := rig.MustCreateRoom(t, "exact", alice)
		socket, err := alice.Connect(t.Context(), sdk.SocketOptions{})
		require.NoError(t, err)
		defer socket.Close()
		odd := spec.Submission{Type: spec.Message, Key: "odd", Content: []byte("{ \"body\" :\n\"\\u0041\\/<\u2028\" }")}
		first := rig.MustSubmit(t, alice, room, odd)
		again, err := socket.Submit(t.Context(), room, odd)
		require.NoError(t, err)
		require.Equal(t, first.EventID, again.EventID)
		chain := rig.MustCall(t, alice, spec.GetChain, &spec.ChainQuery{Room: room, From: first.Seq})
		require.Equal(t, []byte(odd.Content), chain.Entries[0].Payload)

		for _, bad := range []spec.Submission{sdk.Message("\xff"), sdk.Message(string(make([]byte, spec.MaxRequestBytes)))} {
			_, err = socket.Submit(t.Context(), room, bad)
			require.Contains(t, []spec.Code{spec.MalformedJSON, spec.TooLarge}, spec.CodeOf(err))
		}
		_, err = socket.Submit(t.Context(), room, sdk.Message("the socket lives on"))
		require.NoError(t, err)
	})

	t.Run("a wrong clock is corrected", func(t *testing.T) {
		// A Date that is an hour out puts the client's proofs out by as much.
		client := s.MustEnrol(t, "bob")
		misled := meddler(func(response *http.Response) error {
			response.Header.Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
			return nil
		}).on(client)
		rig.MustCall(t, misled, spec.GetServer, nil)
		_, err := sdk.Call(t.Context(), misled, spec.GetSelf, nil)
		require.Equal(t, spec.InvalidProof, spec.CodeOf(err))
		rig.MustCall(t, client, spec.GetSelf, nil)

		rig.MustCall(t, misled, spec.GetServer, nil)
		socket, err := client.Connect(t.Context(), sdk.SocketOptions{})
		require.NoError(t, err)
		socket.Close()
	})

	t.Run("a token that expires early is refreshed, also if that reply is lost", func(t *testing.T) {
		var paths []string
		client := meddler(func(response *http.Response) error {
			switch paths = append(paths, response.Request.URL.Path); len(paths) {
			case 1, 3:
				response.Body.Close()
				response.StatusCode = http.StatusUnauthorized
				response.Body = io.NopCloser(bytes.NewReader(spec.MustEncode(spec.Errorf(spec.TokenExpired, "expired"))))
			case 2:
				return io.ErrUnexpectedEOF
			}
			return nil
		}).on(s.MustEnrol(t, "bob"))
		rig.MustCall(t, client, spec.GetSelf, nil)
		self, refresh := spec.GetSelf.Path, spec.RefreshTokens.Path
		require.Equal(t, []string{self, refresh, self, refresh, self}, paths)
	})

	t.Run("the users of one profile refresh it once between them", func(t *testing.T) {
		dir := savedProfile(t, s, "bob")
		for range 3 {
			editProfile(t, dir, ageTokens)
			var refreshes atomic.Int64
			counting := meddler(func(response *http.Response) error {
				if response.Request.URL.Path == spec.RefreshTokens.Path {
					refreshes.Add(1)
				}
				return nil
			})
			var clients []*sdk.Client
			for range 4 {
				clients = append(clients, counting.on(mustOpen(t, dir)))
			}
			failures := make(chan error)
			for _, client := range slices.Repeat(clients, 2) {
				go func() {
					_, err := sdk.Call(t.Context(), client, spec.GetSelf, nil)
					failures <- err
				}()
			}
			for range 2 * len(clients) {
				require.NoError(t, <-failures)
			}
			require.EqualValues(t, 1, refreshes.Load())
		}
	})

	t.Run("credentials go only where they are safe", func(t *testing.T) {
		_, err := sdk.Enrol(t.Context(), "http://chat.example.com", spec.NewEnrolment{Name: "x"}, sdk.Options{HTTP: &http.Client{Transport: s.Transport()}})
		require.ErrorContains(t, err, "not encrypted")
		redirector := httptest.NewServer(http.RedirectHandler(s.URL+spec.GetServer.Path, http.StatusTemporaryRedirect))
		defer redirector.Close()
		_, err = sdk.Enrol(t.Context(), redirector.URL, spec.NewEnrolment{Name: "x"}, sdk.Options{})
		require.ErrorContains(t, err, "redirects are not followed")
		_, err = rig.Enrol(t.Context(), " "+s.Address+"/rooms/ ", s.MustSoftkey(t, "bob"))
		require.NoError(t, err)
	})
}
