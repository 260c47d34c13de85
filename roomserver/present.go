package roomserver

import (
	"context"
	"maps"
	"slices"

	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// Present returns what the caller may see of stored events, in the order given.
// It leaves out those of which they may see nothing.
func (v *View) Present(ctx context.Context, stored []*Stored) ([]spec.Event, error) {
	events, err := v.PresentUnlabelled(ctx, stored)
	if err != nil {
		return nil, err
	}
	return events, v.service.Label(ctx, events)
}

// PresentUnlabelled is Present without [Service.Label], for a page that is gathered from many rooms and labelled once.
func (v *View) PresentUnlabelled(ctx context.Context, stored []*Stored) ([]spec.Event, error) {
	events := make([]spec.Event, 0, len(stored))
	for _, source := range stored {
		if source.Room != v.Room.Number || v.Sees(source.fact()) == rules.Nothing {
			continue
		}
		event := eventOf(source.Envelope, source.Seq, source.ID)
		event.Sender.HarnessID, event.Quarantined = source.Actor.Harness, source.Quarantined()
		var err error
		if event.Content, _, err = v.Open(source); err != nil {
			return nil, err
		}
		if event.Content == nil && v.Reads() {
			event.Deleted, event.Withheld = source.Deleted(), !source.Deleted() && (!event.Quarantined || event.Type.InCustody())
			event.Mentions, event.MentionsRoom = nil, false
		}
		if event.Withheld {
			withhold(&event, source.Envelope)
		}
		if event.Type == spec.RoundClose && v.Reads() {
			if event.Revealed, err = v.revealedBy(ctx, source); err != nil {
				return nil, err
			}
		}
		events = append(events, event)
	}
	return events, v.annotate(ctx, events)
}

// revealedBy returns the events that were withheld until closing. Cursors have
// passed them by then, so they travel again with it.
func (v *View) revealedBy(ctx context.Context, closing *Stored) ([]spec.Event, error) {
	stored, err := v.OfTypes(ctx, closing.Target.Seq(), closing.Seq, spec.RoundContribution)
	if err != nil {
		return nil, err
	}
	return v.Present(ctx, stored)
}

// OfTypes loads the room's events of some types, within a range of seqs.
func (v *View) OfTypes(ctx context.Context, from, until int64, types ...spec.EventType) ([]*Stored, error) {
	return store.List(ctx, v.service.db, scanStored, selectStored+`WHERE room = $1 AND seq BETWEEN $2 AND $3 AND type = ANY($4) ORDER BY seq`,
		v.Room.Number, from, until, store.Strings(types))
}

// attribute adds what only the event knows of its sender.
func (s *Service) attribute(sender spec.Sender, event *spec.Event) spec.Sender {
	sender.Kind = event.Sender.Kind
	if home, host := spec.DomainOf(sender.PersonID), spec.DomainOf(event.EventID); home != host && home != s.domain() && host != s.domain() {
		sender.Via = host
	}
	return sender
}

// Label gives senders and subjects the names that they have now.
func (s *Service) Label(ctx context.Context, events []spec.Event) error {
	harnesses, subjects := map[spec.HarnessID]bool{}, map[spec.PersonID]bool{}
	for i := range events {
		harnesses[events[i].Sender.HarnessID], subjects[events[i].Subject] = true, true
	}
	delete(harnesses, "")
	delete(subjects, "")
	senders, err := s.directory.Senders(ctx, slices.Collect(maps.Keys(harnesses)))
	if err != nil {
		return err
	}
	profiles, err := s.directory.Profiles(ctx, slices.Collect(maps.Keys(subjects)))
	if err != nil {
		return err
	}
	for i := range events {
		event := &events[i]
		if sender, ok := senders[event.Sender.HarnessID]; ok {
			event.Sender = s.attribute(sender, event)
		}
		if profile, ok := profiles[event.Subject]; ok {
			event.SubjectProfile = &profile
		}
	}
	return nil
}
