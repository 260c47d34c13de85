package federation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// world is three domains on mixed databases. A person's initial is their domain's, and the first of each administers it.
type world struct {
	*testing.T
	a, b, c              *rig.Domain
	alice, amy, ann, art person
	bob, bea, ben        person
	carol, cy            person
}

type story struct {
	name string
	run  func(*world)
}

func startDomains(t *testing.T) (a, b, c *rig.Domain) {
	options := rig.Mixed(3)
	options[0].People, options[1].People, options[2].People = []string{"alice", "amy", "ann", "art"}, []string{"bob", "bea", "ben"}, []string{"carol", "cy"}
	domains := rig.MustStartDomains(t, options...)
	return domains[0], domains[1], domains[2]
}

// tell runs stories one after another, since they cut the network and kill servers.
func tell(t *testing.T, a, b, c *rig.Domain, stories []story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			w := &world{T: t, a: a, b: b, c: c}
			w.alice, w.amy, w.ann, w.art = personAt(t, a, "alice"), personAt(t, a, "amy"), personAt(t, a, "ann"), personAt(t, a, "art")
			w.bob, w.bea, w.ben = personAt(t, b, "bob"), personAt(t, b, "bea"), personAt(t, b, "ben")
			w.carol, w.cy = personAt(t, c, "carol"), personAt(t, c, "cy")
			t.Cleanup(w.heal)
			s.run(w)
		})
	}
}

func (w *world) domains() []*rig.Domain { return []*rig.Domain{w.a, w.b, w.c} }

func (w *world) heal() {
	for _, d := range w.domains() {
		d.Inbound.Heal()
	}
}

// isolate loses all that goes to or comes from one domain.
func (w *world) isolate(lonely *rig.Domain) {
	for _, d := range w.domains() {
		d.Inbound.Set(losing(func(p rig.Packet) bool { return d == lonely || p.From == lonely.Name }))
	}
}

func losing(lost func(rig.Packet) bool) func(rig.Packet) rig.Fate {
	return func(p rig.Packet) rig.Fate {
		if lost(p) {
			return rig.Lose
		}
		return rig.Deliver
	}
}

// person is one device of someone, at their home.
type person struct {
	*sdk.Client
	t               *testing.T
	home            *rig.Domain
	handle, address string
}

func personAt(t *testing.T, home *rig.Domain, handle string) person {
	return person{t: t, home: home, handle: handle, address: handle + "@" + home.Name}.on(home.MustClient(t, handle))
}

// on returns the person on a device, which outwaits any restart.
func (p person) on(device *sdk.Client) person {
	options := rig.Approving(p.home.MustSoftkey(p.t, p.handle))
	options.RetryFor = 2 * time.Minute
	p.Client = device.With(options)
	return p
}

func (p person) onNewDevice() person { return p.on(p.home.MustEnrol(p.t, p.handle)) }

func do[In, Out any](p person, endpoint spec.Endpoint[In, Out], in In) Out {
	p.t.Helper()
	return rig.MustCall(p.t, p.Client, endpoint, &in)
}

func try[In, Out any](p person, endpoint spec.Endpoint[In, Out], in In) error {
	_, err := sdk.Call(p.t.Context(), p.Client, endpoint, &in)
	return err
}

func in(room spec.RoomID) spec.InRoom { return spec.InRoom{Room: room} }

func peer(d *rig.Domain) spec.OfPeer { return spec.OfPeer{Domain: d.Name} }

func bare(eventType spec.EventType) spec.Submission {
	return sdk.NewSubmission(eventType, spec.Refs{}, nil)
}

func aimed(eventType spec.EventType, target spec.EventID, content any) spec.Submission {
	return sdk.NewSubmission(eventType, spec.Refs{Target: target}, content)
}

// idOf returns the ID by which the person's home knows someone.
func (p person) idOf(address string) spec.PersonID {
	p.t.Helper()
	return do(p, spec.LookUpPerson, spec.OfPerson{Person: strings.TrimSuffix(address, "@"+p.home.Name)}).PersonID
}

func (p person) about(eventType spec.EventType, subject person) spec.Submission {
	p.t.Helper()
	return sdk.NewSubmission(eventType, spec.Refs{Subject: p.idOf(subject.address)}, nil)
}

// found returns a new room of the person's, which the others have joined.
func (p person) found(settings spec.NewRoom, others ...person) spec.RoomID {
	p.t.Helper()
	settings.Key, settings.Name = sdk.NewKey(), spec.RandomName()
	room := do(p, spec.CreateRoom, spec.WithBody[spec.NewRoom]{Body: settings}).RoomID
	p.admit(room, others...)
	return room
}

func (p person) share(others ...person) spec.RoomID {
	p.t.Helper()
	return p.found(spec.NewRoom{}, others...)
}

func (p person) admit(room spec.RoomID, others ...person) {
	p.t.Helper()
	for _, other := range others {
		p.send(room, p.about(spec.MemberInvite, other))
		other.accept(room)
	}
}

func (p person) accept(room spec.RoomID) {
	p.t.Helper()
	p.awaitMembership(room, spec.Invited)
	p.send(room, bare(spec.MemberJoin))
	p.awaitMembership(room, spec.Joined)
}

// fate returns what becomes of a send in the end: a slow machine may queue any.
func (p person) fate(room spec.RoomID, sent spec.Submission) (spec.Receipt, error) {
	p.t.Helper()
	receipt, err := p.Submit(p.t.Context(), room, sent)
	if err != nil || receipt.State != spec.Forwarding {
		return receipt, err
	}
	if refusal := p.awaitOutcome(sent.Key); refusal != nil {
		return receipt, refusal
	} else if sent.Type == spec.MemberLeave {
		return receipt, nil
	}
	return p.fate(room, sent) // A repeat gets the receipt.
}

// awaitOutcome returns the rejection of a queued send, or nil once it has landed.
func (p person) awaitOutcome(key string) (refusal *spec.Error) {
	p.t.Helper()
	rig.Eventually(p.t, p.address+"'s send is no longer queued", func() bool {
		entry, listed := p.outbox()[key]
		refusal = entry.Error
		return !listed || entry.State == "rejected"
	})
	return refusal
}

func (p person) outbox() map[string]spec.OutboxEntry {
	p.t.Helper()
	entries := map[string]spec.OutboxEntry{}
	for page := (spec.Outbox{}); ; {
		page = do(p, spec.ListOutbox, spec.OutboxQuery{After: page.Next})
		for _, entry := range page.Entries {
			entries[entry.Key] = entry
		}
		if page.Next == "" {
			return entries
		}
	}
}

func (p person) send(room spec.RoomID, sent spec.Submission) spec.EventID {
	p.t.Helper()
	receipt, err := p.fate(room, sent)
	require.NoError(p.t, err, "%s sends %s", p.address, sent.Type)
	return receipt.EventID
}

func (p person) say(room spec.RoomID, text string) spec.EventID {
	p.t.Helper()
	return p.send(room, sdk.Message(text))
}

// queue sends a message that cannot reach the host, and returns its key.
func (p person) queue(room spec.RoomID, text string) string {
	p.t.Helper()
	sent := sdk.Message(text)
	require.Equal(p.t, spec.Forwarding, rig.MustSubmit(p.t, p.Client, room, sent).State)
	return sent.Key
}

func (p person) cannot(room spec.RoomID, sent spec.Submission, codes ...spec.Code) {
	p.t.Helper()
	_, err := p.fate(room, sent)
	require.Contains(p.t, codes, spec.CodeOf(err), "%s sends %s: %v", p.address, sent.Type, err)
}

// look returns a room as the person's home shows it, or one that they are outside of.
func (p person) look(id spec.RoomID) spec.Room {
	p.t.Helper()
	room, err := sdk.Call(p.t.Context(), p.Client, spec.GetRoom, &spec.InRoom{Room: id})
	if spec.CodeOf(err) == spec.NotFound {
		return spec.Room{Membership: spec.Outside}
	}
	require.NoError(p.t, err)
	return room
}

func (p person) await(id spec.RoomID, what string, holds func(spec.Room) bool) {
	p.t.Helper()
	rig.Eventually(p.t, p.address+" sees "+what, func() bool { return holds(p.look(id)) })
}

func (p person) awaitMembership(id spec.RoomID, wanted spec.Membership) {
	p.t.Helper()
	p.await(id, "the membership "+string(wanted), func(room spec.Room) bool { return room.Membership == wanted })
}

func (p person) awaitStanding(id spec.RoomID, wanted spec.Standing) {
	p.t.Helper()
	p.await(id, fmt.Sprintf("the standing %q", wanted), func(room spec.Room) bool { return room.Standing == wanted })
}

func (p person) awaitEvent(room spec.RoomID, id spec.EventID) {
	p.t.Helper()
	p.await(room, "the event "+string(id), func(room spec.Room) bool { return room.LastSeq >= id.Seq() })
}

func (p person) history(room spec.RoomID) []spec.Event {
	p.t.Helper()
	return rig.MustHistory(p.t, p.Client, room)
}

func (p person) last(room spec.RoomID, eventType spec.EventType) spec.Event {
	p.t.Helper()
	events := slices.DeleteFunc(p.history(room), func(event spec.Event) bool { return event.Type != eventType })
	require.NotEmpty(p.t, events, "%s sees no %s", p.address, eventType)
	return events[len(events)-1]
}

func (p person) texts(room spec.RoomID) []string {
	p.t.Helper()
	return rig.Messages(p.history(room))
}

// reads requires a room's messages, once the last has arrived.
func (p person) reads(room spec.RoomID, want ...string) {
	p.t.Helper()
	rig.Eventually(p.t, p.address+" has "+want[len(want)-1], func() bool {
		texts := p.texts(room)
		return len(texts) >= len(want) && slices.Contains(texts, want[len(want)-1])
	})
	require.Equal(p.t, want, p.texts(room), p.address)
}

func (p person) roster(room spec.RoomID) map[spec.Address]spec.Member {
	p.t.Helper()
	roster := map[spec.Address]spec.Member{}
	for _, member := range do(p, spec.ListMembers, spec.MemberQuery{Room: room}).Members {
		roster[member.Address()] = member
	}
	return roster
}

func (p person) incidents(room spec.RoomID) []spec.Incident {
	p.t.Helper()
	return slices.DeleteFunc(do(p, spec.ListIncidents, spec.Empty{}).Incidents, func(incident spec.Incident) bool { return incident.RoomID != room })
}

func canary() string { return "canary-" + spec.RandomName() }
