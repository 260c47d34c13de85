package roomserver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// PartnerView is another domain's window on one room, at one moment: what any of
// its members may see. Content leaves for a partner only through it.
type PartnerView struct {
	Room    rules.Room
	AsOf    int64
	Readers rules.Partner

	domain string
	view   *View // for the room's key
	usual  bool
}

// ViewFor returns a partner's view of a room, which may well show nothing.
func (s *Service) ViewFor(ctx context.Context, partner string, room spec.RoomID) (*PartnerView, error) {
	return (&PartnerView{domain: partner, Room: rules.Room{ID: room}, view: &View{service: s}}).Renew(ctx)
}

// Renew returns the view as it is now. It reads the roster only if that has changed.
func (p *PartnerView) Renew(ctx context.Context) (*PartnerView, error) {
	s := p.view.service
	views, err := s.views(ctx, &identity.Caller{}, fromAnyRoom+`AND r.id = $2`, p.Room.ID)
	if len(views) == 0 {
		return nil, cmp.Or(err, error(errNoSuchRoom))
	}
	next := &PartnerView{Room: views[0].Room, AsOf: views[0].AsOf, Readers: slices.Clone(p.Readers), domain: p.domain, view: views[0]}
	if next.Room.Revision != p.Room.Revision || next.Room.OwnerEpoch != p.Room.OwnerEpoch {
		// After the head, so that a removal up to there is reflected.
		if next.Readers, err = s.partnerReaders(ctx, p.domain, next.Room); err != nil {
			return nil, err
		}
	}
	if next.Room.OwnerDomain != s.domain() { // It passes on only what it sequenced itself.
		if next.AsOf = 0; next.Room.Last.From == s.domain() {
			next.AsOf = next.Room.Last.Cutoff
		}
	}
	for i := range next.Readers {
		next.Readers[i].AsOf = next.AsOf
	}
	return next, nil
}

func (s *Service) partnerReaders(ctx context.Context, partner string, room rules.Room) (rules.Partner, error) {
	return store.List(ctx, s.db, func(row store.Row) (rules.Reader, error) {
		var stored memberRow
		var person spec.PersonID
		guest := identity.Caller{Guest: true}
		if err := row.Scan(append(stored.fields(), &person, &guest.Person.ID, &guest.Person.Handle)...); err != nil {
			return rules.Reader{}, err
		}
		member, err := stored.member(person)
		return s.reader(&guest, room, member, 0), err
	}, membersFromHome, partner, room.Number)
}

// Unless the index covers what is asked of it, both databases read the whole roster instead.
const membersFromHome = `
	SELECT ` + memberColumns + `, m.person, o.id, o.handle FROM members theirs CROSS JOIN members m CROSS JOIN people p CROSS JOIN people o
	WHERE theirs.home = $1 AND theirs.room = $2 AND m.room = theirs.room AND m.person = theirs.person
		AND p.id = m.person AND o.id = CASE p.owner WHEN '' THEN p.id ELSE p.owner END
	ORDER BY m.floor`

// Released reports whether the partner has agreed to take the room with its whole history.
func (p *PartnerView) Released() bool {
	return p.Taking() && p.Room.Transfer.History
}

// Taking reports whether the partner has agreed to take the room.
func (p *PartnerView) Taking() bool {
	t := p.Room.Transfer
	return t.To == p.domain && t.Consented && !p.usual && p.Room.OwnerDomain == p.view.service.domain() && p.Room.State != spec.Deleted
}

// Usual returns the view that the partner would have if it were not taking the room.
func (p *PartnerView) Usual() *PartnerView {
	usual := *p
	usual.usual = true
	return &usual
}

// Ranges returns, in order, the only seqs of which the partner gets anything.
func (p *PartnerView) Ranges() []rules.Interval {
	if p.Released() {
		return []rules.Interval{{From: 1, Until: p.AsOf}}
	}
	return p.Readers.Ranges()
}

// Sees says how much of an event the partner gets. A room's next owner must be able to
// reveal what is withheld and release what is in custody, and a notice has no content to hide.
// A home gets back what its own members put in custody, for its holds.
func (p *PartnerView) Sees(event *Stored) rules.Sight {
	fact := event.fact()
	fact.Withheld, fact.InCustody = fact.Withheld && !p.Taking(), fact.InCustody && !p.Taking() && spec.DomainOf(fact.Author) != p.domain
	fact.Quarantined = false // Its copy is told to hide it, and will need it after a release.
	sight := p.Readers.Sees(fact, p.concernedBy(event))
	if event.Room != p.Room.Number || fact.Unknown || fact.Seq > p.AsOf || sight == rules.Nothing && !p.Released() {
		return rules.Nothing
	}
	if fact.Deleted || fact.InCustody || fact.Withheld && sight != rules.Everything {
		return rules.NoContent
	}
	return rules.Everything
}

func (p *PartnerView) concernedBy(event *Stored) bool {
	return event.Type == spec.RoomDelete || isMembership(event.Type) && spec.DomainOf(cmp.Or(event.Subject, event.Actor.Author())) == p.domain
}

// Load returns a stored event of which the partner may see something.
func (p *PartnerView) Load(ctx context.Context, id spec.EventID) (*Stored, error) {
	stored, err := p.view.service.loadByID(ctx, p.Room.Number, id)
	if err == nil && p.Sees(stored) == rules.Nothing {
		return nil, errNoSuchEvent
	}
	return stored, err
}

// Open returns an event's content and salt, or nil if the partner may not see them.
func (p *PartnerView) Open(event *Stored) (content, salt []byte, err error) {
	if p.Sees(event) != rules.Everything {
		return nil, nil, nil
	}
	return p.view.open(event)
}

// Page puts in update the next gapless stretch after a seq, and returns its size.
func (p *PartnerView) Page(ctx context.Context, after int64, limit, maxBytes int, update *spec.CopyUpdate) (bytes int, err error) {
	stored, err := p.stretch(ctx, after, limit, maxBytes)
	if len(stored) == 0 {
		return 0, err
	}
	s, page := p.view.service, &update.Page
	if page.Previous, err = s.linkBefore(ctx, stored[0]); err != nil {
		return 0, err
	}
	if page.Entries, err = p.entries(stored); err != nil {
		return 0, err
	}
	domain, last := s.ledger.Domain(), stored[len(stored)-1]
	page.Head = spec.RoomHead{
		Domain: domain.Name, Room: p.Room.ID, OwnerEpoch: update.Epoch, Incarnation: domain.Incarnation, Seq: last.Seq, Link: last.link, State: last.state(),
	}
	if head, signature := last.SignedHead(); head == page.Head && signature != nil {
		page.Signature = signature
	} else {
		page.Signature = s.key.Signer(spec.ReceiptKey)(page.Head.Preimage())
	}
	if update.Revealed, err = p.revealed(ctx, stored); err != nil {
		return 0, err
	}
	return size(stored), p.label(ctx, stored, update)
}

// stretch starts at the first event that this domain holds, since its own history may have gaps.
func (p *PartnerView) stretch(ctx context.Context, after int64, limit, maxBytes int) ([]*Stored, error) {
	s := p.view.service
	for _, visible := range within(p.Ranges(), after+1, p.AsOf) {
		stored, err := s.loadSeqs(ctx, p.Room.Number, firstSeqs([]rules.Interval{visible}, true, limit), maxBytes)
		if err == nil && len(stored) == 0 {
			visible.From, err = store.One(ctx, s.db, store.Value[int64], `SELECT coalesce(min(seq), $3) FROM log WHERE room = $1 AND seq BETWEEN $2 AND $3`,
				p.Room.Number, visible.From, visible.Until)
			if err == nil {
				stored, err = s.loadSeqs(ctx, p.Room.Number, firstSeqs([]rules.Interval{visible}, true, limit), maxBytes)
			}
		}
		for i, event := range stored {
			if i > 0 && (event.Seq != stored[i-1].Seq+1 || stored[i-1].Type == spec.RoundClose) { // One round's contributions fill a request.
				return stored[:i], nil
			}
		}
		if err != nil || len(stored) > 0 {
			return stored, err
		}
	}
	return nil, nil
}

func (p *PartnerView) entries(stored []*Stored) (entries []spec.ChainEntry, err error) {
	for _, event := range stored {
		entry := spec.ChainEntry{Seq: event.Seq, EnvelopeHash: event.EnvelopeHash()}
		if p.Sees(event) != rules.Nothing {
			entry.Envelope, entry.Deleted, entry.Withheld = event.raw, event.Deleted(), event.hidden == ledger.Withheld
			if event.copied == nil || event.copied.Head.Seq == 0 {
				entry.Signature = event.signature
			}
		}
		if entry.Payload, entry.Salt, err = p.Open(event); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (p *PartnerView) revealed(ctx context.Context, page []*Stored) ([]spec.ChainEntry, error) {
	closing := page[len(page)-1]
	if closing.Type != spec.RoundClose || p.Sees(closing) == rules.Nothing {
		return nil, nil
	}
	stored, err := p.view.OfTypes(ctx, closing.Target.Seq(), page[0].Seq-1, spec.RoundContribution)
	if err != nil {
		return nil, err
	}
	return p.entries(slices.DeleteFunc(stored, func(event *Stored) bool { return p.Sees(event) != rules.Everything }))
}

// label says who is meant by the IDs in the envelopes' own bytes, which may be an earlier owner's.
func (p *PartnerView) label(ctx context.Context, stored []*Stored, update *spec.CopyUpdate) error {
	people, harnesses := map[spec.PersonID]spec.PersonID{}, map[spec.HarnessID]spec.HarnessID{}
	for _, event := range stored {
		if p.Sees(event) == rules.Nothing {
			continue
		}
		written := event.Envelope
		if event.copied != nil {
			written = new(spec.Envelope)
			if err := json.Unmarshal(event.raw, written); err != nil {
				return err
			}
		}
		ours := peopleIn(event.Envelope)
		for i, id := range peopleIn(written) {
			people[id] = ours[i]
		}
		harnesses[written.Actor.Harness] = event.Actor.Harness
	}
	delete(people, "")
	delete(harnesses, "")
	directory := p.view.service.directory
	labels, labelsErr := directory.Labels(ctx, slices.Collect(maps.Values(people)))
	senders, sendersErr := directory.Senders(ctx, slices.Collect(maps.Values(harnesses)))
	update.People, update.Harnesses = map[spec.PersonID]spec.Label{}, map[spec.HarnessID]spec.HarnessKind{}
	for written, ours := range people {
		update.People[written] = labels[ours]
	}
	for written, ours := range harnesses {
		update.Harnesses[written] = senders[ours].HarnessKind
	}
	return errors.Join(labelsErr, sendersErr)
}

func peopleIn(envelope *spec.Envelope) []spec.PersonID {
	return append([]spec.PersonID{envelope.Actor.Person, envelope.Actor.Agent, envelope.Subject}, envelope.Mentions...)
}

// OwnedElsewhere is the condition that room r is not a domain's. No index could serve it as "<>".
func OwnedElsewhere(domain string) string {
	return `(r.owner_domain < ` + domain + ` OR r.owner_domain > ` + domain + `)`
}

// Copies returns the caller's view of each room that a partner owns.
func (s *Service) Copies(ctx context.Context, caller *identity.Caller) ([]*View, error) {
	return s.views(ctx, caller, fromAnyRoom+`AND `+OwnedElsewhere(`$2`)+` AND r.state <> 'deleted' ORDER BY r.folded_name`, s.domain())
}

// Accepts reports whether policy lets the caller accept the transfer of a copy.
func (s *Service) Accepts(caller *identity.Caller, view *View) bool {
	asked := s.question(policy.AcceptTransfer, &view.Room, view.Member)
	asked.Partner, asked.Guest = view.Room.OwnerDomain, false
	return s.directory.Allows(caller, asked)
}
