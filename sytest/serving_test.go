package sytest_test

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// mustRefuseToStart runs parley, which must fail before it serves, and name the cause.
func mustRefuseToStart(t *testing.T, cause string, args ...string) rig.Result {
	t.Helper()
	result := rig.Run(t, rig.Command(t.Context(), args...))
	if result.Code != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, cause) {
		t.Errorf("parley %s: got %+v, want exit 1 and %q", args[0], result, cause)
	}
	return result
}

func mustWriteFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAServerOpensOnlyItsOwnData(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		server, demo := rig.MustStart(t, rig.Options{Serve: true, Database: db}), rig.MustStart(t, rig.Options{Database: db})
		owner := server.MustFound(t, server.Transport())
		on := func(command string, s *rig.Server, more ...string) []string {
			return append([]string{command, "--data", s.DataDir, "--database", s.DatabaseURL, "--listen", "127.0.0.1:0"}, more...)
		}
		mustRefuseToStart(t, "another Parley process is using", on("serve", server)...)
		mustRefuseToStart(t, "--listen", "serve", "--data", t.TempDir(), "--listen", server.Address)
		if err := errors.Join(server.Stop(), demo.Stop()); err != nil {
			t.Fatal(err)
		}
		mustRefuseToStart(t, "a demo's data", on("serve", demo)...)
		mustRefuseToStart(t, "a real domain's data", on("demo", server)...)
		mustRefuseToStart(t, "cannot be renamed", on("serve", server, "--domain", "other.test")...)

		key := filepath.Join(server.DataDir, "keys", "domain.key")
		if err := os.Rename(key, filepath.Join(server.DataDir, "moved.key")); err != nil {
			t.Fatal(err)
		}
		mustRefuseToStart(t, "cannot be read without its domain key", on("serve", server)...)
		if _, err := os.Stat(key); err == nil {
			t.Error("the server made a new key for an old database")
		}
		for path, cause := range map[string]string{filepath.Join(demo.DataDir, "keys", "domain.key"): "not the key of this database", "parley.toml": "not a Parley domain key"} {
			mustWriteFile(t, filepath.Join(server.DataDir, "parley.toml"), "key_file = '"+path+"'")
			mustRefuseToStart(t, cause, on("serve", server)...)
		}

		mustWriteFile(t, filepath.Join(server.DataDir, "parley.toml"), "key_file = 'moved.key'")
		server.MustRestart(t)
		rig.MustCall(t, owner, spec.GetSelf, nil)
		if server.Stdout() != "ready "+server.URL+"\n" {
			t.Errorf("a server that has an owner printed %q", server.Stdout())
		}
	})
}

func TestUnsafeOrMistypedSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	mustRefuseToStart(t, "needs TLS", "serve", "--data", folder, "--listen", "0.0.0.0:0")
	mustRefuseToStart(t, "loopback only", "demo", "--data", folder, "--listen", "0.0.0.0:0")
	mustWriteFile(t, filepath.Join(folder, "parley.toml"), "domain = 'example.com'\nlog_levl = 'debug'\n")
	for _, command := range []string{"serve", "demo", "check"} {
		mustRefuseToStart(t, `parley.toml:2: unknown key "log_levl"`, command, "--data", folder)
	}
	if entries, _ := os.ReadDir(folder); len(entries) != 1 {
		t.Errorf("a refused start left %v", entries)
	}
	for settings, cause := range map[string]string{
		"[audit]\nmax_backlog = 0":                                     "max_backlog must be at least 1",
		"[oidc]\nissuer = 'http://id.example.com'\nclient_id = 'chat'": "is not an https URL",
	} {
		mustWriteFile(t, filepath.Join(folder, "parley.toml"), settings)
		mustRefuseToStart(t, cause, "check", "--data", folder)
	}
}

func TestPolicyFilesAreCheckedAndEnforced(t *testing.T) {
	t.Parallel()
	const policy = "\ufeff@id(\"closed\")\r\n@reason(\"No new rooms.\")\r\nforbid (principal, action == Action::\"room.create\", resource)\r\nwhen { resource.name == \"banter\" };\r\n"
	server := rig.MustStart(t, rig.Options{Config: "policy_files = ['ours.cedar']", Files: map[string]string{
		"ours.cedar": policy, "typo.cedar": strings.NewReplacer("resource.name", "resource.nmae", "closed", "typo").Replace(policy),
	}})
	alice := server.MustClient(t, "alice")
	rig.MustCreateRoom(t, "work", alice)
	_, err := sdk.Call(t.Context(), alice, spec.CreateRoom, &spec.WithBody[spec.NewRoom]{Body: spec.NewRoom{Key: "k", Name: "banter"}})
	rig.MustBeRefused(t, "a room that policy forbids", err, spec.Forbidden, "No new rooms.")

	checked := rig.Run(t, rig.Command(t.Context(), "check", "--data", server.DataDir))
	if revision := rig.MustCall(t, alice, spec.GetStatus, nil).PolicyRevision; checked.Code != 0 || !strings.Contains(checked.Stdout, revision) {
		t.Errorf("parley check: got %+v, want the revision %s", checked, revision)
	}
	mustRefuseToStart(t, "typo.cedar:1:", "check", "--data", server.DataDir, filepath.Join(server.DataDir, "typo.cedar"))
}

func TestShutdownAnswersTheSendsUnderWay(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		server := rig.MustStart(t, rig.Options{Database: db})
		alice, bob := server.MustClient(t, "alice"), server.MustClient(t, "bob")
		room, wire := rig.MustCreateRoom(t, "closing", alice), server.MustWire(t, alice)

		// Bob is in no room, so only the shutdown ends his wait. Of two copies of
		// his request, one is refused as a replay once the other is being served.
		poll, statuses := rig.NewRequest(t, bob, http.MethodGet, server.URL+"/v1/sync?since=now&wait_ms=60000", ""), make(chan int, 2)
		for range 2 {
			go func() {
				response, err := server.Transport().RoundTrip(poll)
				if err != nil {
					statuses <- 0
					return
				}
				response.Body.Close()
				statuses <- response.StatusCode
			}()
		}
		if status := <-statuses; status != http.StatusUnauthorized {
			t.Fatalf("the replay was answered with %d", status)
		}

		if _, err := wire.Submit(room, sdk.Message("hello")); err != nil {
			t.Fatal(err)
		}
		stopped := make(chan error, 1)
		go func() {
			for id := range int64(1000) {
				wire.Send(id, room, sdk.Message("hello"))
			}
			stopped <- server.Stop()
		}()
		receipts, err := countReceipts(wire)
		rig.MustBeRefused(t, "the socket's last frame", err, spec.Unavailable, "shutting down")
		if err, status := <-stopped, <-statuses; err != nil || status != http.StatusOK || strings.Contains(server.Log(), "cutting off") {
			t.Fatalf("the server exited with %v, and answered the waiting sync with %d", err, status)
		}
		server.MustRestart(t)
		mustHoldOnly(t, alice, room, slices.Repeat([]string{"hello"}, 1+receipts)...)
	})
}

func TestTheLogHoldsNoContentOrSecret(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		const text, planted = "greengage", "/v1/rooms/{room}/events"
		server := rig.MustStart(t, rig.Options{Serve: true, Database: db, Config: "log_level = 'debug'"})
		owner := server.MustFound(t, server.Transport())
		room := rig.MustCreateRoom(t, text, owner)
		rig.MustSubmit(t, owner, room, sdk.Message(text))
		rig.MustCall(t, owner, spec.Search, &spec.SearchQuery{Text: text})
		if _, err := server.MustWire(t, owner).Submit(room, sdk.Message(text)); err != nil {
			t.Fatal(err)
		}
		malformed := rig.NewRequest(t, owner, http.MethodPost, server.URL+"/v1/rooms/"+string(room)+"/events?"+text, `{"`+text)
		rig.MustDo(t, http.DefaultClient, malformed)
		rig.MustGet(t, server.URL+"/"+text)
		secrets := []string{text, malformed.Header.Get("DPoP"), strings.TrimPrefix(malformed.Header.Get("Authorization"), "DPoP "), fragmentOf(server.FirstRunLink())}

		log := server.Log
		if db == rig.Postgres {
			database, _ := url.Parse(server.DatabaseURL)
			password, _ := database.User.Password()
			database.Path = "/missing"
			refused := mustRefuseToStart(t, `"missing" does not exist`, "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--database", database.String())
			log = func() string { return server.Log() + refused.Stderr }
			if password != "" {
				secrets = append(secrets, password)
			}
		}
		rig.Eventually(t, "the requests are logged", func() bool { return strings.Contains(log(), planted) })
		server.Kill()
		for _, secret := range secrets {
			if strings.Contains(log(), secret) {
				t.Errorf("the log holds %q", secret)
			}
		}
		for line := range strings.Lines(server.Log()) {
			if !jsontext.Value(line).IsValid() {
				t.Errorf("this line of the log is not JSON: %s", line)
			}
		}
	})
}

func TestABrowserAtAnAddressIsSentToLocalhost(t *testing.T) {
	t.Parallel()
	server := rig.MustStart(t, rig.Options{Serve: true})
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for origin, want := range map[string]string{"http://" + server.Address: server.URL + "/signin?next=x", server.URL: ""} {
		request := rig.NewRequest(t, nil, http.MethodGet, origin+"/signin?next=x", "")
		request.Header.Set("Sec-Fetch-Mode", "navigate")
		if got := rig.MustDo(t, client, request).Header.Get("Location"); got != want {
			t.Errorf("%s leads to %q, want %q", origin, got, want)
		}
	}
}
