package sytest_test

import (
	"net/http"
	"slices"
	"testing"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestACommitThatFailsIsStoredOnce(t *testing.T) {
	t.Parallel()
	server := rig.MustNew(t, rig.Options{Database: rig.Postgres})
	cable := server.MustInsertCable(t)
	server.MustRestart(t)
	alice := server.MustClient(t, "alice")

	for name, fault := range map[string]rig.Fault{"not stored": rig.LoseRequest, "stored but reported as failed": rig.LoseReply, "still on its way": rig.DelayRequest} {
		t.Run(name+", and the server finds out", func(t *testing.T) {
			room, message := rig.MustCreateRoom(t, name, alice), sdk.Message("in doubt")
			wire := server.MustWire(t, alice)
			cable.FailCommit(message.Key, fault, false)
			receipt, err := wire.Submit(room, message)
			if err != nil || cable.Armed() {
				t.Fatalf("got %v; the fault still waits: %v", err, cable.Armed())
			}
			cable.Deliver()
			if again := rig.MustSubmit(t, alice, room, message); again.EventID != receipt.EventID {
				t.Errorf("the retry is %s, and the first receipt %s", again.EventID, receipt.EventID)
			}
			mustHoldOnly(t, alice, room, "in doubt")
		})

		t.Run(name+", and the database stays away", func(t *testing.T) {
			room, message := rig.MustCreateRoom(t, name, alice), sdk.Message("in doubt")
			wire := server.MustWire(t, alice)
			cable.FailCommit(message.Key, fault, true)
			receipt, err := wire.Submit(room, message)
			cable.Deliver()
			cable.Plug()
			if spec.CodeOf(err) != spec.Unavailable {
				t.Fatalf("got %v, %v; want unavailable", receipt, err)
			}
			rig.MustSubmit(t, alice, room, sdk.Message("meanwhile"))
			rig.MustSubmit(t, alice, room, message)
			if fault == rig.LoseRequest {
				mustHoldOnly(t, alice, room, "meanwhile", "in doubt")
			} else {
				mustHoldOnly(t, alice, room, "in doubt", "meanwhile")
			}
		})
	}
	if _, err := alice.VerifyAudit(t.Context(), nil); err != nil {
		t.Error(err)
	}
}

func TestALostDatabaseIsUnavailableUntilItIsBack(t *testing.T) {
	t.Parallel()
	server := rig.MustNew(t, rig.Options{Database: rig.Postgres})
	cable := server.MustInsertCable(t)
	server.MustRestart(t)
	health := func(status int) {
		rig.Eventually(t, "/healthz answers "+http.StatusText(status), func() bool { return rig.MustGet(t, server.URL+"/healthz").Status == status })
	}
	surviveOutage(t, server, func() {
		cable.Unplug()
		health(http.StatusServiceUnavailable)
	}, func() {
		cable.Plug()
		health(http.StatusOK)
	})
}

// surviveOutage checks that no receipt is given between begin and end, and that service then resumes unaided.
func surviveOutage(t *testing.T, server *rig.Server, begin, end func()) {
	alice := server.MustClient(t, "alice")
	room := rig.MustCreateRoom(t, "outage", alice)
	rig.MustSubmit(t, alice, room, sdk.Message("before"))
	wire, overSocket, overHTTP := server.MustWire(t, alice), sdk.Message("over the socket"), sdk.Message("over HTTP")

	begin()
	_, socketErr := wire.Submit(room, overSocket)
	_, httpErr := alice.With(sdk.Options{RetryFor: sdk.NoRetry}).Submit(t.Context(), room, overHTTP)
	end()
	if spec.CodeOf(socketErr) != spec.Unavailable || spec.CodeOf(httpErr) != spec.Unavailable {
		t.Fatalf("the socket answered %v, and HTTP %v; want unavailable", socketErr, httpErr)
	}

	mustHoldOnly(t, alice, room, "before")
	rig.MustSubmit(t, alice, room, overSocket)
	rig.MustSubmit(t, alice, room, overHTTP)
	server.Kill()
	server.MustRestart(t)
	mustHoldOnly(t, alice, room, "before", "over the socket", "over HTTP")
	if _, err := alice.VerifyAudit(t.Context(), nil); err != nil {
		t.Error(err)
	}
}

func mustHoldOnly(t *testing.T, owner *sdk.Client, room spec.RoomID, texts ...string) {
	t.Helper()
	if got := rig.Messages(mustBeWhole(t, owner, room)); !slices.Equal(got, texts) {
		t.Fatalf("the room holds %q, want %q", got, texts)
	}
}
