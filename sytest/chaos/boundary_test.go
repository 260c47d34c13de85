package chaos

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"parley/clients/sdk"
	"parley/internal/store"
	"parley/spec"
	"parley/sytest/rig"
)

func TestPostgresDurabilityBoundary(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t, fmt.Sprintf("[files]\nfolder = %q\n", t.TempDir())), t.Context()
	alice, bob := w.device("alice"), w.device("bob")
	room := rig.MustCreateRoom(t, "plans", alice, bob)
	first := sdk.Message("while all is well")
	durable := rig.MustSubmit(t, w.at(0, alice), room, first)
	require.Equal(t, spec.AcceptedDurable, durable.State)
	require.Equal(t, durable, rig.MustSubmit(t, w.at(1, alice), room, first))

	t.Log("any replica serves any client")
	w.shareWhatIsNotInTheLog(alice, bob, room)

	t.Log("a budget is spent once, whichever replica is asked")
	w.shareABudget(alice, room)

	insisting := &spec.WithBody[spec.Offer]{Body: spec.NewOffer("test")}
	insisting.Body.Profile.Durability = spec.AcceptedDurable
	require.Equal(t, spec.AcceptedDurable, rig.MustCall(t, w.at(1, alice), spec.Handshake, insisting).Profile.Durability)

	t.Log("a commit whose wait was cancelled is neither confirmed nor read")
	w.cancelAWait()

	t.Log("without the standby a send is refused, and its client keeps it")
	kept := sdk.Message("while the standby is away")
	for _, replica := range w.replicas {
		impatient := alice.With(sdk.Options{HTTP: &http.Client{Transport: replica.Transport()}, RetryFor: time.Millisecond})
		_, err := impatient.Submit(ctx, room, kept)
		require.Equal(t, spec.Unavailable, spec.CodeOf(err), err)
	}
	require.False(t, w.db.has(w.db.primary, kept.Key))
	w.db.start(w.db.standby)
	require.Equal(t, spec.AcceptedDurable, rig.MustSubmit(t, w.at(1, alice), room, kept).State)

	t.Log("the replicas follow a failover, and leave the deposed primary, which is first in their URL")
	w.db.failOver()
	after := sdk.Message("after the failover")
	for i := range w.replicas {
		require.Equal(t, spec.AcceptedDurable, rig.MustSubmit(t, w.at(i, alice), room, after).State)
	}
	require.True(t, w.db.has(w.db.primary, kept.Key) && w.db.has(w.db.primary, after.Key))

	t.Log("a receipt keeps its state when the promise changes")
	w.db.third.crash()
	w.replicas[1].Kill()
	settings := filepath.Join(w.replicas[0].DataDir, "parley.toml")
	usual, err := os.ReadFile(settings)
	require.NoError(t, err)
	restartWith := func(line string) {
		require.NoError(t, os.WriteFile(settings, append([]byte(line), usual...), 0o600))
		w.restart(w.replicas[0])
	}
	restartWith("durability = 'accepted_local'\n")
	lowered := sdk.Message("without the promise")
	local := rig.MustSubmit(t, w.at(0, alice), room, lowered)
	require.Equal(t, spec.AcceptedLocal, local.State)
	require.Equal(t, durable, rig.MustSubmit(t, w.at(0, alice), room, first))
	_, err = sdk.Call(ctx, w.at(0, alice), spec.Handshake, insisting)
	rig.MustBeRefused(t, "a client that insists on a standby", err, spec.DowngradeRefused, "durability")
	restartWith("")
	require.Equal(t, local, rig.MustSubmit(t, w.at(0, alice), room, lowered))
	require.Equal(t, spec.AcceptedDurable, rig.MustSubmit(t, w.at(0, alice), room, sdk.Message("with it again")).State)
	_, err = w.at(0, bob).VerifyRoom(ctx, room)
	require.NoError(t, err)

	t.Log("a server that may not see the standby says so")
	w.replicas[0].Kill()
	_, err = w.db.query(w.db.primary, "REVOKE pg_read_all_stats FROM parley")
	require.NoError(t, err)
	require.ErrorContains(t, w.replicas[0].Start(ctx), "GRANT pg_read_all_stats")
}

// cancelAWait leaves the standby down. It uses the store with no watch on the standby, which would refuse sooner.
func (w *world) cancelAWait() {
	t, ctx := w.t, w.t.Context()
	db, err := store.OpenPostgres(ctx, w.db.url())
	require.NoError(t, err)
	defer db.Close()
	const mark = `SELECT coalesce(max(n), 0) FROM marks`
	require.NoError(t, db.Commit(ctx, store.Exec(`CREATE TABLE marks (n BIGINT)`)))
	require.NoError(t, db.Cluster.RequireStandby(ctx, mark))
	require.NoError(t, db.Commit(ctx, store.Exec(`INSERT INTO marks VALUES (1)`)))
	shown, err := store.One(ctx, db, store.Value[int64], mark)
	require.NoError(t, err)
	require.EqualValues(t, 1, shown)

	w.db.standby.crash()
	var outcome atomic.Pointer[error]
	go func() { outcome.Store(new(db.Commit(ctx, store.Exec(`INSERT INTO marks VALUES (2)`)))) }()
	rig.Eventually(t, "the primary shows the commit", func() bool {
		w.db.cancelWaits()
		rows, _ := w.db.query(w.db.primary, `SELECT n FROM marks WHERE n = 2`)
		return len(rows) > 0 && outcome.Load() != nil
	})
	require.ErrorIs(t, *outcome.Load(), store.ErrUnconfirmed)
	_, err = store.One(ctx, db, store.Value[int64], mark)
	require.ErrorIs(t, err, store.ErrNoStandby)
}

func (w *world) shareABudget(owner *sdk.Client, room spec.RoomID) {
	t, ctx := w.t, w.t.Context()
	const perHour = 3
	bot, err := rig.EnrolAgent(ctx, w.replicas[0].URL, w.replicas[0].MustSoftkey(t, "alice"), "bot")
	require.NoError(t, err)
	rig.MustCall(t, w.at(0, owner), spec.AllowAgent, &spec.ToAgent[spec.Terms]{Agent: "bot", Body: spec.Terms{Room: room, Budget: spec.Budget{TurnsPerHour: perHour}}})
	var mentions []spec.Mention
	for range 4 * perHour {
		mentions = append(mentions, spec.Mention{Room: room, Event: rig.MustSubmit(t, w.at(0, owner), room, sdk.Message("@alice/bot hello")).EventID})
	}
	var started atomic.Int64
	var asking errgroup.Group
	for i, mention := range mentions {
		asking.Go(func() error {
			turn, err := sdk.Call(ctx, w.at(i%2, bot), spec.StartTurn, &spec.WithBody[spec.Mention]{Body: mention})
			if turn.State == spec.Processing {
				started.Add(1)
			}
			return err
		})
	}
	require.NoError(t, asking.Wait())
	require.EqualValues(t, perHour, started.Load())
}

func (w *world) shareWhatIsNotInTheLog(alice, bob *sdk.Client, room spec.RoomID) {
	t, ctx := w.t, w.t.Context()
	typist, err := follow(ctx, w.at(0, alice))
	require.NoError(t, err)
	defer typist.Close()
	watcher, err := follow(ctx, w.at(1, bob))
	require.NoError(t, err)
	defer watcher.Close()
	person := alice.Identity().Person
	rig.Eventually(t, "typing and presence cross to the other replica", func() bool {
		typist.Typing(spec.Typing{Room: room})
		rig.MustCall(t, w.at(0, alice), spec.RenewPresence, nil)
		present := rig.MustCall(t, w.at(1, bob), spec.GetPresence, &spec.PresenceQuery{People: []string{string(person)}})
		watcher.mu.Lock()
		defer watcher.mu.Unlock()
		return present.People[person] == spec.Live && len(watcher.typing) > 0 && watcher.typing[0].Who.PersonID == person
	})

	credentials, err := alice.Credentials(ctx, http.MethodGet, "/v1/me")
	require.NoError(t, err)
	for i, want := range []int{http.StatusOK, http.StatusUnauthorized} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.replicas[0].URL+"/v1/me", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "DPoP "+credentials.AccessToken)
		request.Header.Set("DPoP", credentials.Proof)
		response, err := w.replicas[i].Transport().RoundTrip(request)
		require.NoError(t, err)
		response.Body.Close()
		require.Equal(t, want, response.StatusCode, "a proof works once")
	}

	w.db.deaf.Store(true)
	defer w.db.deaf.Store(false)
	file := rig.MustUpload(t, w.at(0, alice), room, "plan.txt", "the plan")
	sent := sdk.MessageWith("", file)
	rig.MustSubmit(t, w.at(0, alice), room, sent)
	rig.Eventually(t, "a message crosses with no wake-up", func() bool { return watcher.saw(room, sent.Key) })
	require.Equal(t, "the plan", rig.MustDownload(t, w.at(1, bob), file.ArtifactID))

	device := w.device("alice")
	doomed, err := follow(ctx, w.at(1, device))
	require.NoError(t, err)
	defer doomed.Close()
	rig.MustCall(t, w.at(0, alice), spec.RevokeHarness, &spec.ByID{ID: string(device.Identity().Harness)})
	secret := sdk.Message("after the revocation")
	rig.MustSubmit(t, w.at(0, alice), room, secret)
	rig.Eventually(t, "the revoked socket ends", func() bool { return doomed.Err() != nil && watcher.saw(room, secret.Key) })
	require.False(t, doomed.saw(room, secret.Key))
}
