package legal_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// partners starts a.test on SQLite and b.test on PostgreSQL, and a room of alice@a.test's.
func partners(t *testing.T) (a, b firm, room spec.RoomID) {
	t.Parallel()
	options := rig.Mixed(2)
	options[0].People, options[1].People = staff, staff
	domains := rig.MustFederate(t, options...)
	a, b = firmOf(t, domains[0].Server), firmOf(t, domains[1].Server)
	return a, b, rig.MustCreateRoom(t, "joint", a.alice)
}

func (f firm) admit(room spec.RoomID, home firm, guest string) {
	f.MustAdmitByCLI(f.t, "alice", room, home.Server, guest)
}

func (f firm) awaitEvent(who *sdk.Client, room spec.RoomID, id spec.EventID, state func(spec.Event) bool) {
	rig.Eventually(f.t, "the event arrives", func() bool {
		event, err := sdk.Call(f.t.Context(), who, spec.GetEvent, &spec.EventQuery{Room: room, Event: id})
		return err == nil && state(event)
	})
}

func arrived(spec.Event) bool { return true }

func TestAHoldBindsThisDomainsCopyAgainstTheHost(t *testing.T) {
	a, b, room := partners(t)
	a.say(a.alice, room, "before the guest")
	b.hold("m", "bob")
	a.admit(room, b, "bob")
	said := a.say(a.alice, room, "from the host")
	b.say(b.bob, room, "from the guest") // It may only be queued.
	var guests spec.EventID
	rig.Eventually(t, "the host has it", func() bool {
		history := rig.MustHistory(t, a.alice, room)
		guests = history[len(history)-1].EventID
		return history[len(history)-1].Body() == "from the guest"
	})
	attached, file := a.attach(a.alice, room, "terms.txt", []byte("the terms"))
	b.awaitEvent(b.bob, room, attached, arrived)
	_, err := b.bob.AwaitFile(t.Context(), file, func(spec.FileState) {})
	require.NoError(t, err)
	a.delete(a.alice, room, said)
	a.delete(a.alice, room, attached)
	b.awaitEvent(b.bob, room, attached, func(event spec.Event) bool { return event.Deleted })
	a.awaitErasure(room, said, attached)
	b.settle()
	b.place(spec.NewHold{Matter: "m", Rooms: []spec.RoomID{room}})

	e := b.export("m", "jsonl")
	assert.Equal(t, []string{"from the host", "from the guest"}, e.bodies(t))
	assert.Equal(t, []string{"the terms"}, e.attachments())
	assert.Equal(t, []string{"alice@a.test", "bob@b.test"}, []string{e.line(t, said).Sender.Address, e.line(t, guests).Sender.Address})
	assert.Contains(t, string(e.files["report.csv"]), ",1,2,not_visible,")
	assert.Equal(t, base64.StdEncoding.EncodeToString(a.alice.Identity().Keys[0].Key), e.verified.Partners["a.test"])
	assert.Zero(t, e.verified.Vouched)

	// At the host, the guest is a custodian like any other.
	a.hold("guest", "bob@b.test")
	a.act(a.alice, room, spec.RoomDelete, "", nil)
	a.settle()
	assert.Equal(t, []string{"from the guest"}, a.export("guest", "jsonl").bodies(t))
	rig.Eventually(t, "the copy is deleted", func() bool { return b.count(`SELECT count(*) FROM rooms WHERE state = 'deleted'`) == 1 })
	b.settle()
	assert.Equal(t, e.bodies(t), b.export("m", "jsonl").bodies(t))
}

func TestAHostCannotWriteACustodianOutOfAHold(t *testing.T) {
	a, b, room := partners(t)
	a.admit(room, b, "bob")
	b.hold("m", "bob")
	said := a.say(a.alice, room, "regretted")
	b.awaitEvent(b.bob, room, said, arrived)

	// The host's operator says that bob came later, and the next change to the room tells his home.
	a.MustSQL(t, fmt.Sprintf(`UPDATE members SET intervals = CAST('[{"from":%d,"until":9223372036854775807}]' AS BLOB), revision = 1000 WHERE home = 'b.test'`, said.Seq()+1))
	b.awaitEvent(b.bob, room, a.act(a.alice, room, spec.RoomUpdate, "", spec.RoomChange{Topic: new("new")}), arrived)
	rig.Eventually(t, "bob no longer sees it", func() bool {
		_, err := sdk.Call(t.Context(), b.bob, spec.GetEvent, &spec.EventQuery{Room: room, Event: said})
		return spec.CodeOf(err) == spec.NotFound
	})
	a.act(a.alice, room, spec.RoomDelete, "", nil)
	rig.Eventually(t, "the copy is deleted", func() bool { return b.count(`SELECT count(*) FROM rooms WHERE state = 'deleted'`) == 1 })
	b.settle()
	assert.Equal(t, []string{"regretted"}, b.export("m", "jsonl").bodies(t))
}

func TestAHoldStaysWhenARoomMoves(t *testing.T) {
	a, b, room := partners(t)
	a.admit(room, b, "bob")
	a.place(spec.NewHold{Matter: "Quince", Custodians: []string{"alice"}})
	before := a.say(a.alice, room, "under the old owner")
	a.MustCLI(t, "alice", "retention", "set", "90d", "--room", string(room))
	limitAtB := func() int64 {
		return rig.MustCall(t, b.bob, spec.GetRoomRetention, &spec.InRoom{Room: room}).RoomSeconds
	}
	rig.Eventually(t, "the copy has the room's limit", func() bool { return limitAtB() == 90*aDay })

	a.MustCLI(t, "alice", "room", "transfer", string(room), "--to", "b.test")
	rig.Eventually(t, "the offer arrives", func() bool { return b.CLI(t, "bob", "room", "accept-transfer", string(room)).Code == 0 })
	for _, member := range []*sdk.Client{a.alice, b.bob} {
		rig.Eventually(t, "the room has moved", func() bool {
			return rig.MustCall(t, member, spec.GetRoom, &spec.InRoom{Room: room}).OwnerDomain == "b.test"
		})
	}
	assert.Equal(t, int64(90*aDay), limitAtB())
	assert.Zero(t, b.count(`SELECT count(*) FROM legal_holds`))
	after := b.say(b.bob, room, "under the new owner")
	a.awaitEvent(a.alice, room, after, arrived)
	b.delete(b.bob, room, before)
	b.awaitErasure(room, before)
	a.awaitEvent(a.alice, room, before, func(event spec.Event) bool { return event.Deleted })
	a.settle()

	e := a.export("Quince", "jsonl")
	assert.Equal(t, []string{"under the old owner", "under the new owner"}, e.bodies(t))
	assert.Contains(t, e.verified.Partners, "b.test")
	b.hold("theirs", "bob")
	theirs := b.export("theirs", "jsonl")
	assert.Equal(t, "erased", theirs.line(t, before).Omitted)
	assert.True(t, slices.ContainsFunc(theirs.lines(t), func(l line) bool { return strings.HasSuffix(string(l.ID), ":b.test") }))
}

func TestAHostCannotMoveAHoldByMisdatingLaterEvents(t *testing.T) {
	a, b, room := partners(t)
	a.admit(room, b, "bob")
	// A server's clock starts from its log's last entry, which is all that a test can set.
	setClock := func(to time.Time) {
		a.Kill()
		a.MustSQL(t, fmt.Sprintf(`UPDATE log SET time = %d WHERE position = (SELECT max(position) FROM log)`, to.UnixMilli()))
		a.MustRestart(t)
	}
	from := time.Now().Add(25 * time.Second) // Any further ahead, and the host would hold work.
	b.place(spec.NewHold{Matter: "m", Custodians: []string{"bob"}, Period: spec.Period{From: from}})
	setClock(from.Add(time.Second))
	said := a.say(a.alice, room, "regretted")
	setClock(time.Now())
	for range 2 * said.Seq() {
		a.say(a.alice, room, "misdated")
	}
	b.awaitEvent(b.bob, room, said, arrived) // A text that is deleted first is never relayed.
	b.awaitEvent(b.bob, room, a.act(a.alice, room, spec.MessageDelete, said, nil), arrived)
	b.settle()
	assert.True(t, b.stored(room, said))
	assert.Contains(t, b.export("m", "jsonl").bodies(t), "regretted")
}
