package chaos

import (
	"context"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
	"parley/sytest/seaweed"
)

var (
	faultCount = flag.Int("faults", len(faults), "how many faults to inject; by default one of each kind")
	seed       = flag.Uint64("seed", 1, "decides the faults' order, targets and lengths")
)

func TestNothingAcceptedIsLostDoubledOrReordered(t *testing.T) {
	t.Parallel()
	objects := newLink(t, nil, seaweed.MustStart(t).EndpointURL().Host)
	w, ctx := newWorld(t, seaweed.Settings(objects.address)), t.Context()
	w.objects = objects
	partner := rig.MustStart(t, rig.Options{Domain: "partner.test", People: []string{"dave"}})
	require.NoError(t, rig.Link(ctx, w.replicas[0], partner))
	alice, bob, carol, dave := w.device("alice"), w.device("bob"), w.device("carol"), partner.MustEnrol(t, "dave")
	uploader := w.device("bob")
	here, there := rig.MustCreateRoom(t, "here", alice, bob, carol), rig.MustCreateRoom(t, "there", dave)
	rig.MustAdmit(t, alice, here, dave)
	rig.MustAdmit(t, dave, there, alice)
	rig.MustAdmit(t, dave, there, bob)
	bot, err := rig.EnrolAgent(ctx, w.replicas[0].URL, w.replicas[0].MustSoftkey(t, "alice"), "bot")
	require.NoError(t, err)
	rig.MustCall(t, alice, spec.AllowAgent, &spec.ToAgent[spec.Terms]{Agent: "bot", Body: spec.Terms{Room: here, Budget: spec.Budget{TurnsPerHour: 10_000}}})

	readers := map[string]*reader{}
	for name, client := range map[string]*sdk.Client{"the first replica": w.at(0, bob), "the second replica": w.at(1, bob), "either replica": alice, "the partner": dave} {
		readers[name] = persist(t, "a socket opens", func() (*reader, error) { return follow(ctx, client) })
		defer readers[name].Close()
	}

	running, abandon := context.WithCancel(ctx)
	tr := &traffic{ctx: running, began: time.Now(), sends: map[spec.RoomID][]Send{}, states: map[spec.Acceptance]int{}, refusals: map[spec.Code]int{}}
	defer tr.running.Wait()
	defer abandon()
	hasty := func(c *sdk.Client) *sdk.Client {
		return c.With(sdk.Options{HTTP: w.balancer(), RetryFor: time.Millisecond})
	}
	tr.chat(alice, hasty(alice).Submit, here)
	tr.chat(bob, readers["the second replica"].Submit, here)
	tr.chat(dave, dave.Submit, here)
	tr.chat(alice, hasty(alice).Submit, there)
	tr.chat(bob, readers["the first replica"].Submit, there)
	tr.chat(dave, dave.Submit, there)
	// The checker takes each device's sends to a room to be made one at a time, so files have a device of their own.
	tr.share(uploader.With(sdk.Options{HTTP: w.balancer(), RetryFor: 2 * time.Minute}), here)
	tr.ask(hasty(carol), hasty(bot), here)
	tr.revoke(hasty(carol), func() (*sdk.Client, error) { return w.enrol(running, "carol") }, here)
	rig.Eventually(t, "an agent has answered, a file is shared and a device is revoked", func() bool {
		return tr.answered.Load() > 0 && tr.shared.Load() > 0 && tr.revoked.Load() > 0
	})

	dice, struck := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}
	var order []int
	for len(order) < *faultCount {
		order = append(order, dice.Perm(len(faults))...)
	}
	for _, i := range order[:*faultCount] {
		faults[i].strike(w, w.replicas[dice.IntN(2)], time.Duration(50+dice.IntN(450))*time.Millisecond)
		struck[faults[i].name]++
		before := tr.accepted.Load()
		rig.Eventually(t, "sends are accepted after: "+faults[i].name, func() bool { return tr.accepted.Load() >= before+3 })
	}

	w.db.deaf.Store(true) // What is still on its way must arrive without any wake-up.
	tr.stopping.Store(true)
	defer time.AfterFunc(2*time.Minute, abandon).Stop()
	tr.running.Wait()
	require.NoError(t, running.Err(), "a client was never answered")

	seen := map[spec.RoomID]Room{}
	for room, sides := range map[spec.RoomID][2]*sdk.Client{here: {alice, dave}, there: {dave, alice}} {
		seen[room] = gather(t, room, sides[0], sides[1], tr.sends[room], readers)
		require.NoError(t, seen[room].Check(tr.revocations))
	}
	for i, file := range tr.files {
		require.Equal(t, file.content, persist(t, "an accepted file is downloaded", func() (string, error) { return download(ctx, w.at(i%2, alice), file.id) }))
	}
	log := persist(t, "the audit log is read", func() ([]spec.AuditEntry, error) {
		return collect(alice.Audit(ctx, spec.AuditQuery{From: 1, Limit: 1000}))
	})
	require.NoError(t, CheckAudit(log, tr.revocations))
	require.Equal(t, map[spec.Acceptance]int{spec.AcceptedDurable: int(tr.accepted.Load())}, tr.states)
	persist(t, "the audit tree verifies", func() (spec.Checkpoint, error) { return alice.VerifyAudit(ctx, nil) })
	plantFaults(t, seen[here], log, tr.revocations)
	t.Logf("seed %d, %d faults in %s: %v", *seed, *faultCount, time.Since(tr.began).Round(time.Second), struck)
	t.Logf("%d messages at home, %d at the partner, %d files, %d answers by the agent, %d revocations, %d calls repeated, %d log entries; refusals: %v",
		len(seen[here].Final), len(seen[there].Final), len(tr.files), tr.answered.Load(), len(tr.revocations), tr.retried.Load(), len(log), tr.refusals)
}

// gather returns what was seen of a room, as soon as its outboxes, copy and readers have caught up, or else after two minutes.
func gather(t *testing.T, room spec.RoomID, owner, guest *sdk.Client, sends []Send, readers map[string]*reader) (seen Room) {
	history := func(c *sdk.Client) []Event {
		return messages(persist(t, "the history is read", func() ([]spec.Event, error) {
			return collect(c.History(t.Context(), spec.HistoryQuery{Room: room}))
		}))
	}
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		seen = Room{Sends: sends, Final: history(owner), Views: map[string][]Event{"the copy": history(guest)}}
		for name, r := range readers {
			seen.Views["a socket to "+name] = r.shown(room)
		}
		if seen.Check(nil) == nil || time.Now().After(deadline) {
			break
		}
	}
	for _, c := range []*sdk.Client{owner, guest} {
		persist(t, "the chain verifies", func() (sdk.RoomReport, error) { return c.VerifyRoom(t.Context(), room) })
	}
	return seen
}

func download(ctx context.Context, c *sdk.Client, id spec.ArtifactID) (string, error) {
	var content strings.Builder
	file, err := c.File(ctx, id)
	if err == nil {
		err = c.Download(ctx, &file, &content)
	}
	return content.String(), err
}

func collect[T any](all func(func(*T, error) bool)) (values []T, err error) {
	for value, err := range all {
		if err != nil {
			return nil, err
		}
		values = append(values, *value)
	}
	return values, nil
}
