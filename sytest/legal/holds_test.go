package legal_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestAHoldKeepsEveryVersionUnderStableIDs(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		room, elsewhere := rig.MustCreateRoom(t, "deal", f.carol), rig.MustCreateRoom(t, "elsewhere", f.carol)
		f.say(f.carol, room, "before bob")
		f.say(f.carol, elsewhere, "never bob's")
		rig.MustSubmit(t, f.carol, room, sdk.NewSubmission(spec.MemberAdd, spec.Refs{Subject: f.bob.Identity().Person}, nil))
		agent, err := rig.EnrolAgent(t.Context(), f.URL, f.MustSoftkey(t, "bob"), "helper")
		require.NoError(t, err)
		rig.MustCall(t, f.bob, spec.AllowAgent, &spec.ToAgent[spec.Terms]{Agent: "helper", Body: spec.Terms{Room: room, Actions: []spec.GrantAction{spec.GrantSpeak}}})
		lost := f.say(f.bob, room, "erased before the hold")
		f.delete(f.bob, room, lost)
		f.settle()
		assert.Contains(t, f.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "Acme v. Us", "--custodian", "bob", "--json"), `"hold_id":"l_`)

		message := f.say(f.bob, room, "first")
		edit := f.edit(f.bob, room, message, "second")
		f.delete(f.bob, room, message)
		posted := sdk.Message("from the agent")
		posted.Provenance = &spec.Provenance{Assurance: spec.Launched}
		byAgent := rig.MustSubmit(t, agent, room, posted).EventID
		attached, _ := f.attach(f.bob, room, "terms.txt", []byte("the terms"))
		f.delete(f.bob, room, attached)
		carols := f.say(f.carol, room, "while bob was here")
		rig.MustCall(t, f.bob, spec.UpdateSelf, body(spec.ProfileChange{Name: "Robert"}))
		rig.MustCall(t, f.alice, spec.Offboard, &spec.OfPerson{Person: "bob"})
		unheld := f.say(f.carol, room, "after bob")
		f.edit(f.carol, room, carols, "edited after bob")
		f.act(f.carol, room, spec.RoomDelete, "", nil)
		f.settle()
		assert.False(t, f.stored(room, unheld))

		preview := rig.MustCall(t, f.legal, spec.PreviewExport, body(spec.Selection{Matter: " acme  V. us"}))
		e := f.export("Acme v. Us", "jsonl")
		assert.Equal(t, []string{"first", "second", "from the agent", "while bob was here", "edited after bob"}, e.bodies(t))
		assert.Equal(t, spec.Tally{Events: int64(e.verified.Events), Messages: 5, Files: 1, Erased: 1}, preview.Tally)
		assert.Equal(t, "deal", preview.Rooms[0].Name)
		assert.Equal(t, person{"bob@localhost", "Robert"}, e.line(t, message).Sender)
		assert.True(t, e.line(t, message).Deleted)
		assert.Equal(t, message, e.line(t, edit).Target)
		assert.Equal(t, "bob@localhost", e.line(t, byAgent).AgentOf.Address)
		assert.Equal(t, "the terms", string(e.files[e.line(t, attached).Files[0].Path]))
		assert.Equal(t, "erased", e.line(t, lost).Omitted)
		assert.Contains(t, string(e.files["report.csv"]), fmt.Sprintf(",%d,%d,erased,", lost.Seq(), lost.Seq()))

		f.hold("after leaving", "bob")
		assert.Equal(t, e.bodies(t), f.export("after leaving", "jsonl").bodies(t))
	})
}

func TestHoldsOverlapAndKeepToTheirDates(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		room := rig.MustCreateRoom(t, "deal", f.bob, f.carol)
		// Each message is in a later millisecond than the one before.
		say := func(text string) (spec.EventID, time.Time) {
			id := f.say(f.bob, room, text)
			sent := rig.MustCall(t, f.bob, spec.GetEvent, &spec.EventQuery{Room: room, Event: id}).Time
			rig.Eventually(t, "the clock moves", func() bool { return time.Since(sent) > 2*time.Millisecond })
			return id, sent
		}
		early, _ := say("early")
		middle, from := say("middle")
		late, until := say("late")
		attached, file := f.attach(f.bob, room, "a.txt", []byte("a"))
		dated := f.place(spec.NewHold{Matter: "dated", Rooms: []spec.RoomID{room}, Period: spec.Period{From: from, Until: until}})
		wide := f.hold("wide", "carol")
		revised := f.edit(f.bob, room, middle, "middle, revised")
		kept := func() (ids []spec.EventID) {
			f.settle()
			for _, id := range []spec.EventID{early, middle, late, attached, revised} {
				if f.stored(room, id) {
					ids = append(ids, id)
				}
			}
			return ids
		}
		fileKeys := func() int {
			return f.count(`SELECT count(*) FROM artifacts WHERE id = $1 AND wrapped_key IS NOT NULL`, string(file))
		}
		for _, id := range []spec.EventID{early, middle, late, attached} {
			f.delete(f.bob, room, id)
		}
		assert.Len(t, kept(), 5)
		assert.Equal(t, 1, fileKeys())

		require.NoError(t, release(t, f.legal, wide))
		assert.Equal(t, []spec.EventID{middle, revised}, kept())
		assert.Zero(t, fileKeys())
		assert.Equal(t, []string{"middle", "middle, revised"}, f.export("dated", "jsonl").bodies(t))
		rig.MustExit(t, f.CLI(t, "legal", "legal", "preview", "--matter", "wide"), 1, "no active hold")
		rig.MustBeRefused(t, "a second release", release(t, f.legal, wide), spec.NoChange, "released already")

		require.NoError(t, release(t, f.legal, dated))
		assert.Empty(t, kept())
		f.hold("afterwards", "bob")
		assert.Equal(t, 5, f.export("afterwards", "jsonl").verified.Omissions)
	})
}

// alice administers, so she can read the audit log and the server's status.
func TestACustodianSeesNoDifference(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		observe := func(name string) (seen []string, stored bool) {
			room := rig.MustCreateRoom(t, name, f.alice)
			message, file := f.attach(f.alice, room, "a.txt", []byte("a"))
			f.edit(f.alice, room, f.say(f.alice, room, "one"), "two")
			sent := rig.MustCall(t, f.alice, spec.GetFile, &spec.FileQuery{OfArtifact: spec.OfArtifact{Artifact: file}})
			f.delete(f.alice, room, message)
			for range spec.MaxPageBytes / spec.MaxBodyBytes { // Kept, these would fill a page.
				f.delete(f.alice, room, f.say(f.alice, room, strings.Repeat("x", spec.MaxBodyBytes)))
			}
			f.settle()
			rig.Eventually(t, "the file needs no more work", func() bool { return f.count(`SELECT count(*) FROM artifacts WHERE due_at > 0`) == 0 })
			_, err := f.alice.Submit(t.Context(), room, sdk.MessageWith("again", sent.Attachment))
			seen = append(seen, fmt.Sprint(err))
			for entry, err := range f.alice.Audit(t.Context(), spec.AuditQuery{Show: "changes"}) {
				require.NoError(t, err)
				if entry.Decision.Details["artifact"] == string(file) {
					seen = append(seen, "lastly "+entry.Decision.Action)
					break
				}
			}
			_, err = f.alice.File(t.Context(), file)
			seen = append(seen, fmt.Sprint(err, rig.MustCall(t, f.alice, spec.GetStatus, nil).PurgeBacklog))
			for _, entry := range rig.MustCall(t, f.alice, spec.GetChain, &spec.ChainQuery{Room: room}).Entries {
				seen = append(seen, fmt.Sprint(entry.Seq, entry.Payload == nil))
			}
			for _, record := range rig.MustAudit(t, f.alice, spec.PurgeAction) {
				if record.Resource == string(room) {
					seen = append(seen, fmt.Sprint(record.Details["first_seq"], record.Details["last_seq"], len(record.Details)))
				}
			}
			return seen, f.stored(room, message)
		}
		free, stored := observe("free")
		require.False(t, stored)
		hold := f.place(spec.NewHold{Matter: "Quince", Basis: "Medlar", Custodians: []string{"alice"}})
		held, stored := observe("held")
		require.True(t, stored)
		assert.Equal(t, free, held)

		f.export("Quince", "eml")
		require.NoError(t, release(t, f.legal, hold))
		var legalRecords strings.Builder
		for entry, err := range f.alice.Audit(t.Context(), spec.AuditQuery{Show: "changes"}) {
			require.NoError(t, err)
			if strings.Contains(string(entry.Record), "legal.") {
				legalRecords.Write(entry.Record)
			}
		}
		custody := string(spec.MustEncode(rig.MustCall(t, f.legal, spec.GetMatter, &spec.MatterQuery{Matter: "Quince"})))
		assert.Contains(t, legalRecords.String(), "legal.export.download")
		for _, secret := range []string{"Quince", "Medlar", "alice@", string(f.alice.Identity().Person)} {
			assert.Contains(t, custody, secret)
			assert.NotContains(t, legalRecords.String(), secret)
		}
	})
}

// The log decides: what the purge came to before the hold is erased, and all else is kept.
func TestAHoldIsOrderedAgainstARacingPurge(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		room := rig.MustCreateRoom(t, "race", f.bob)
		var messages []spec.EventID
		for i := range 200 {
			messages = append(messages, f.say(f.bob, room, fmt.Sprint(i)))
		}
		var deleting sync.WaitGroup
		deleting.Go(func() {
			for _, message := range messages[:199] {
				_, err := f.bob.Submit(t.Context(), room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: message}, nil))
				assert.NoError(t, err)
			}
		})
		rig.Eventually(t, "the purge is under way", func() bool { return !f.stored(room, messages[0]) })
		f.hold("race", "bob")
		f.delete(f.bob, room, messages[199])
		deleting.Wait()
		f.settle()

		placed := rig.MustCall(t, f.legal, spec.GetMatter, &spec.MatterQuery{Matter: "race"}).Custody[0].Position
		purgedFirst := map[string]bool{}
		for entry, err := range f.alice.Audit(t.Context(), spec.AuditQuery{Show: "changes", Before: placed}) {
			require.NoError(t, err)
			if entry.Decision.Action == spec.PurgeAction {
				purgedFirst[entry.Decision.Details["first_seq"]] = true
			}
		}
		var want []string
		for i, message := range messages {
			if !purgedFirst[fmt.Sprint(message.Seq())] {
				want = append(want, fmt.Sprint(i))
			}
		}
		e := f.export("race", "jsonl")
		assert.Equal(t, want, e.bodies(t))
		assert.Equal(t, len(purgedFirst), e.verified.Omissions)
	})
}

func TestBadHoldsAreRefusedWhole(t *testing.T) {
	t.Parallel()
	f := startFirm(t, rig.SQLite)
	rig.MustCreateRoom(t, "twin", f.bob)
	rig.MustCreateRoom(t, "twin", f.carol)
	for _, refused := range []struct {
		code  int
		cause string
		args  []string
	}{
		{2, "--custodian or --room", nil},
		{1, `nobody called "nobody"`, []string{"--custodian", "bob,nobody"}},
		{1, "your own matter", []string{"--custodian", "legal"}},
		{1, "2 rooms are called", []string{"--room", "twin"}},
		{1, "has no room", []string{"--room", string(spec.NewRoomID("localhost", spec.Managed))}},
		{2, "is not a date", []string{"--custodian", "bob", "--from", "01/02/2031"}},
		{1, "period is empty", []string{"--custodian", "bob", "--from", "2031-02-02", "--through", "2031-02-01"}},
		{1, "control", []string{"--custodian", "bob", "--basis", "a\x1bb"}},
	} {
		rig.MustExit(t, f.CLI(t, "legal", append([]string{"legal", "hold", "place", "--matter", "m"}, refused.args...)...), refused.code, refused.cause)
	}
	assert.Empty(t, rig.MustCall(t, f.legal, spec.ListMatters, nil).Matters)

	asked := spec.NewHold{Key: "once", Matter: "m", Custodians: []string{" @Bob"}}
	first := rig.MustCall(t, f.legal, spec.PlaceHold, body(asked))
	assert.Equal(t, first, rig.MustCall(t, f.legal, spec.PlaceHold, body(asked)))
	asked.Custodians = []string{"carol"}
	_, err := sdk.Call(t.Context(), f.legal, spec.PlaceHold, body(asked))
	rig.MustBeRefused(t, "a reused key", err, spec.IdempotencyConflict, "another hold")
	f.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "m", "--custodian", "bob", "--from", "2031-02-01", "--through", "2031-02-01")
	oneDay := rig.MustCall(t, f.legal, spec.GetMatter, &spec.MatterQuery{Matter: "m"}).Holds[1]
	assert.Equal(t, 24*time.Hour, oneDay.Until.Sub(oneDay.From))
}
