package federation_test

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

// TestGuests has a.test as the partner of two domains that are strangers to each other.
func TestGuests(t *testing.T) {
	t.Parallel()
	a, b, c := startDomains(t)
	rig.MustLink(t, a, b)
	rig.MustLink(t, a, c)
	tell(t, a, b, c, []story{
		{"are invited once, and see nothing earlier", invitedOnce},
		{"only take part", onlyTakePart},
		{"are someone else to each host", pairwise},
		{"of two partners meet only in the room", twoPartners},
		{"have DMs", directMessages},
		{"wait for a round to close", hiddenContributions},
		{"see what is queued, accepted and rejected", outboxStates},
		{"are blocked by the host", killSwitch},
		{"are revoked by their home", revokedAtHome},
		{"need a sponsor, and have a term", sponsorAndTerm},
		{"share only agreed classes", agreedClasses},
		{"are dropped by a new owner that does not know their home", droppedByMove},
		{"wait while a link is suspended", suspended},
		{"are out when it is removed", removedAndAddedAgain},
	})
}

func invitedOnce(w *world) {
	early, between, seen := canary(), canary(), canary()
	room := w.alice.found(spec.NewRoom{History: spec.Shared, Visibility: spec.Open})
	first := w.alice.say(room, early)
	w.bob.cannot(room, bare(spec.MemberJoin), spec.NotFound)
	w.alice.send(room, w.alice.about(spec.MemberInvite, w.bob))
	w.alice.say(room, early)
	w.bob.awaitMembership(room, spec.Invited)
	w.bob.cannot(room, sdk.Message("before joining"), spec.Forbidden, spec.NotFound)
	w.bea.cannot(room, bare(spec.MemberJoin), spec.NotFound)
	w.bob.accept(room)
	w.alice.send(room, aimed(spec.MessageEdit, first, spec.TextContent{Body: early + "!"}))
	w.alice.say(room, seen)
	w.bob.reads(room, seen)
	rig.MustBeRefused(w, "an earlier event", try(w.bob, spec.GetEvent, spec.EventQuery{Room: room, Event: first}), spec.NotFound, "")

	w.bob.send(room, bare(spec.MemberLeave))
	w.bob.awaitMembership(room, spec.Outside)
	w.alice.say(room, between)
	w.bob.cannot(room, bare(spec.MemberJoin), spec.NotFound)
	w.alice.admit(room, w.bob)
	w.alice.say(room, "afresh")
	w.bob.reads(room, "afresh")
	require.Empty(w, probe.Find(w, w.b.Server, early))
	require.Empty(w, probe.Find(w, w.b.Server, between))
	require.Contains(w, probe.Find(w, w.b.Server, seen), probe.Opened)
	require.Empty(w, do(w.bea, spec.BrowseRooms, spec.PageQuery{}).Rooms, "an open room is not open at a partner")

	w.amy.send(room, bare(spec.MemberJoin))
	w.amy.reads(room, early+"!", early, seen, between, "afresh")
}

func onlyTakePart(w *world) {
	room := w.alice.share(w.amy, w.bob)
	for _, sent := range []spec.Submission{
		w.bob.about(spec.MemberInvite, w.bea), w.bob.about(spec.MemberAdd, w.bea), w.bob.about(spec.MemberRemove, w.amy),
		sdk.NewSubmission(spec.RoomUpdate, spec.Refs{}, spec.RoomChange{Topic: new("Mine")}), bare(spec.RoomArchive),
	} {
		w.bob.cannot(room, sent, spec.Forbidden)
	}
	promotion := w.alice.about(spec.MemberRole, w.bob)
	promotion.Content = spec.MustEncode(spec.RoleContent{Role: spec.RoleModerator})
	_, err := w.alice.fate(room, promotion)
	rig.MustBeRefused(w, "a role for a guest", err, spec.InvalidRequest, "has no role")
	_, err = w.alice.fate(room, w.alice.about(spec.MemberAdd, w.bea))
	rig.MustBeRefused(w, "a guest who has not accepted", err, spec.InvalidRequest, "only by accepting")
	rig.MustBeRefused(w, "a guest as sponsor", try(w.bob, spec.SponsorGuest, spec.Sponsorship{Room: room, Person: "bob"}), spec.Forbidden, "")
	w.amy.admit(room, w.bea)

	var contacts []string
	for _, contact := range do(w.bob, spec.ListContacts, spec.PageQuery{}).People {
		contacts = append(contacts, contact.Handle)
	}
	require.Contains(w, contacts, w.amy.address)
	require.NotContains(w, contacts, w.art.address)
	require.NotContains(w, do(w.bob, spec.LookUpPerson, spec.OfPerson{Person: w.art.address}).Name, "Art", "an enquiry gives no name")
	rig.MustBeRefused(w, "a name that nobody has", try(w.bob, spec.LookUpPerson, spec.OfPerson{Person: "ar@a.test"}), spec.NotFound, "nobody of that name")
}

func pairwise(w *world) {
	var mu sync.Mutex
	subjects, keys := map[string]string{}, map[string]string{}
	for host, sponsor := range map[*rig.Domain]person{w.b: w.bob, w.c: w.carol} {
		host.Inbound.Set(func(p rig.Packet) rig.Fate {
			mu.Lock()
			defer mu.Unlock()
			var forward spec.Forward
			if p.Operation == spec.ForwardSends.Name && json.Unmarshal(p.Body, &forward) == nil && len(forward.Sends) > 0 {
				subjects[forward.Sends[0].From.Subject], keys[forward.Sends[0].Submission.Origin.Fingerprint()] = host.Name, host.Name
			}
			return rig.Deliver
		})
		w.ann.say(sponsor.share(w.ann), "hello")
		w.ann.say(sponsor.share(w.ann), "hello again")
		for _, homeID := range []string{string(w.ann.Identity().Person), string(w.ann.Identity().Harness), w.ann.Identity().Thumbprint} {
			require.Empty(w, probe.Find(w, host.Server, homeID))
			require.NotEmpty(w, probe.Find(w, w.a.Server, homeID))
		}
	}
	mu.Lock()
	defer mu.Unlock()
	require.ElementsMatch(w, []string{w.b.Name, w.c.Name}, slices.Collect(maps.Values(subjects)))
	require.ElementsMatch(w, []string{w.b.Name, w.c.Name}, slices.Collect(maps.Values(keys)))
}

func twoPartners(w *world) {
	room, private := w.alice.share(w.bob, w.carol), canary()
	w.bob.say(room, "from b")
	w.carol.say(room, "from c")
	w.bob.reads(room, "from b", "from c")
	w.carol.reads(room, "from b", "from c")
	require.Equal(w, w.a.Name, w.bob.last(room, spec.Message).Sender.Via)
	require.Contains(w, w.bob.look(room).Partners, w.c.Name)

	own, carol := w.bob.share(w.alice), w.bob.roster(room)["carol@c.test"].PersonID
	w.bob.cannot(own, sdk.NewSubmission(spec.MemberInvite, spec.Refs{Subject: carol}, nil), spec.UnknownPeer)
	rig.MustBeRefused(w, "a DM", try(w.bob, spec.OpenDM, spec.WithBody[spec.NewDM]{Body: spec.NewDM{People: []spec.PersonID{carol}}}), spec.UnknownPeer, "")
	rig.MustBeRefused(w, "an enquiry", try(w.bob, spec.LookUpPerson, spec.OfPerson{Person: w.cy.address}), spec.UnknownPeer, "")
	require.Len(w, do(w.bob, spec.ListPartners, spec.Empty{}).Partners, 1)
	w.bob.say(own, private)
	w.alice.reads(own, private)
	w.carol.awaitEvent(room, w.alice.say(room, "that is all"))
	require.Empty(w, probe.Find(w, w.c.Server, private))
	require.Contains(w, probe.Find(w, w.a.Server, private), probe.Opened)
}

func directMessages(w *world) {
	open := func(p, with person) spec.RoomID {
		return do(p, spec.OpenDM, spec.WithBody[spec.NewDM]{Body: spec.NewDM{People: []spec.PersonID{p.idOf(with.address)}}}).RoomID
	}
	dm := open(w.amy, w.bea)
	w.amy.say(dm, "are you there?")
	w.bea.accept(dm)
	w.bea.reads(dm, "are you there?")
	w.bea.say(dm, "yes")
	w.amy.reads(dm, "are you there?", "yes")
	require.Equal(w, dm, open(w.amy, w.bea))
	require.Equal(w, dm, open(w.bea, w.amy), "either side finds the same DM")
	require.Equal(w, spec.Outside, w.bob.look(dm).Membership)
	rig.MustBeRefused(w, "moving a DM", try(w.amy, spec.ProposeTransfer, moving(dm, w.bea, false)), spec.Conflict, "a DM stays")
}

func outboxStates(w *world) {
	room := w.alice.share(w.bob, w.bea)
	sent := sdk.Message("accepted")
	receipt, err := w.bob.fate(room, sent)
	require.NoError(w, err)
	require.Equal(w, spec.RemoteAccepted, receipt.State)
	require.NoError(w, receipt.Verify(w.alice.Identity().Keys, room, sent), "the receipt is the host's own")

	w.isolate(w.b)
	lands, fails := w.bob.queue(room, "queued"), w.bea.queue(room, "rejected")
	w.alice.send(room, w.alice.about(spec.MemberRemove, w.bea))
	entry := w.bob.outbox()[lands]
	require.Equal(w, []string{"queued", w.a.Name, "queued"}, []string{entry.State, entry.Host, spec.BodyOf(entry.Content)})
	require.NotContains(w, w.bea.outbox(), lands)
	rig.MustBeRefused(w, "taking a queued send back", try(w.bob, spec.DismissSend, spec.ByID{ID: entry.ID}), spec.Conflict, "still queued")
	rig.Eventually(w, "both administrators see the backlog and its cause", func() bool {
		home, host := do(w.bob, spec.GetPeer, peer(w.a)).Traffic, do(w.alice, spec.GetPeer, peer(w.b)).Traffic
		return home.SubmissionsWaiting == 2 && home.LastError != "" && host.EventsWaiting > 0 && host.LastError != "" && !host.OldestWaiting.IsZero()
	})

	w.heal()
	require.Nil(w, w.bob.awaitOutcome(lands))
	require.Equal(w, spec.NotFound, w.bea.awaitOutcome(fails).Code)
	do(w.bea, spec.DismissSend, spec.ByID{ID: w.bea.outbox()[fails].ID})
	require.NotContains(w, w.bea.outbox(), fails)
	w.alice.reads(room, "accepted", "queued")
	rig.Eventually(w, "the partner has signed for it all", func() bool {
		share := do(w.alice, spec.GetSharing, in(room)).Partners[0]
		return share.Head.Seq == w.alice.look(room).LastSeq && w.bob.Identity().Keys.Verify(spec.ReceiptKey, share.Head.Preimage(), share.Signature) &&
			do(w.alice, spec.GetPeer, peer(w.b)).Traffic.EventsWaiting == 0
	})
}

func sponsorAndTerm(w *world) {
	room := w.alice.share(w.amy, w.bea)
	w.amy.admit(room, w.bob)
	w.amy.send(room, bare(spec.MemberLeave))
	w.bob.cannot(room, sdk.Message("unsponsored"), spec.Forbidden)
	w.bea.say(room, "another's guest")
	w.bob.reads(room, "another's guest")
	require.True(w, slices.ContainsFunc(do(w.alice, spec.GetSharing, in(room)).Guests, func(g spec.Guest) bool { return g.Handle == w.bob.address && g.Unsponsored }))
	sponsor := func(until time.Time) error {
		return try(w.alice, spec.SponsorGuest, spec.Sponsorship{Room: room, Person: w.bob.address, Body: spec.SponsorshipTerms{ExpiresAt: until}})
	}
	require.NoError(w, sponsor(time.Time{}))
	w.bob.say(room, "sponsored again")

	rig.MustBeRefused(w, "a term of two years", sponsor(time.Now().AddDate(2, 0, 0)), spec.InvalidRequest, "within a year")
	var end time.Time
	rig.Eventually(w, "the term is set before it is over", func() bool {
		end = time.Now().Add(500 * time.Millisecond)
		return sponsor(end) == nil
	})
	rig.Eventually(w, "the term is over", func() bool { return time.Now().After(end) })
	w.bob.cannot(room, sdk.Message("overdue"), spec.Expired, spec.NotFound)
	w.bob.awaitMembership(room, spec.Outside)
}

func (p person) relink(with person, classes ...spec.Class) {
	p.t.Helper()
	file := do(with, spec.ExportPeerFile, spec.WithBody[spec.PeerExport]{})
	do(p, spec.AddPeer, spec.WithBody[spec.NewPeer]{Body: spec.NewPeer{File: file.File, Fingerprint: file.Fingerprint, Classes: classes}})
}

func agreedClasses(w *world) {
	room, fresh, later := w.alice.share(w.carol), w.alice.share(), canary()
	w.alice.relink(w.carol, spec.Sealed)
	w.alice.cannot(fresh, w.alice.about(spec.MemberInvite, w.carol), spec.ClassRefused)
	w.carol.cannot(room, sdk.Message("no longer agreed"), spec.ClassRefused)
	var traffic rig.Recording
	w.c.Inbound.Set(traffic.Keep)
	left := func() bool { return probe.Contains(traffic.Bytes(), []byte(later)) }
	w.alice.say(room, later)
	rig.Eventually(w, "the host holds the room back", func() bool { return left() || w.alice.lastError(w.c, "have not agreed") })
	require.False(w, left(), "the host relays a class that it no longer shares")
	w.alice.relink(w.carol, spec.AllClasses...)
	w.carol.reads(room, later)
	require.True(w, left())

	w.carol.relink(w.alice, spec.Sealed)
	w.alice.send(fresh, w.alice.about(spec.MemberInvite, w.carol))
	rig.Eventually(w, "the host is told why", func() bool { return w.alice.lastError(w.c, "c.test says: c.test and a.test have not agreed") })
	require.Equal(w, spec.Outside, w.carol.look(fresh).Membership)
	w.carol.relink(w.alice, spec.AllClasses...)
	w.carol.accept(fresh)
}

func (p person) lastError(partner *rig.Domain, cause string) bool {
	return strings.Contains(do(p, spec.GetPeer, peer(partner)).Traffic.LastError, cause)
}

func droppedByMove(w *world) {
	room, later := w.alice.share(w.bob, w.carol), canary()
	w.carol.awaitEvent(room, w.carol.say(room, "from c"))
	w.isolate(w.c)
	undelivered := w.carol.queue(room, "too late")
	w.alice.move(room, w.bob, false)
	w.alice.awaitEvent(room, w.bob.say(room, later))
	w.c.Inbound.Heal()
	w.carol.awaitStanding(room, spec.Disconnected)
	require.Equal(w, w.b.Name, w.carol.look(room).OwnerDomain)
	rig.MustBeRefused(w, "what was queued", w.carol.awaitOutcome(undelivered), spec.UnknownPeer, "moved to b.test")
	w.carol.cannot(room, sdk.Message("anyone?"), spec.RoomArchived)
	w.alice.reads(room, "from c", later)
	w.carol.reads(room, "from c")
	require.NotContains(w, w.bob.roster(room), spec.Address(w.carol.address))
	require.Empty(w, probe.Find(w, w.c.Server, later))
}
