package meeting

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"parley/roomserver"
	"parley/spec"
)

// In a meeting that partners share, the control state travels with the room.

func (s *Service) share() {
	s.rooms.AddPart(roomserver.Part{Name: "meeting", Live: true, Read: s.readPart, Adopt: adoptPart})
}

func (s *Service) readPart(ctx context.Context, view *roomserver.PartnerView) (jsontext.Value, error) {
	if view.Room.Kind != spec.KindMeeting {
		return nil, nil
	}
	c, err := s.loadControl(ctx, view.Room.Number)
	if err != nil {
		return nil, err
	}
	labels, err := s.directory.Labels(ctx, c.people())
	return spec.MustEncode(c.renamed(func(id spec.PersonID) spec.PersonID { return spec.PersonID(labels[id].Address) })), err
}

func adoptPart(change *roomserver.Change, part jsontext.Value) error {
	var c control
	if err := spec.Decode(part, &c); err != nil {
		return err
	} else if c.Items < 0 || c.Items > spec.MaxListItems {
		return spec.Errorf(spec.InvalidRequest, "an agenda cannot have %d items", c.Items)
	}
	ids := map[spec.PersonID]spec.PersonID{}
	for _, address := range c.people() {
		var err error
		if _, known := ids[address]; !known && address != "" {
			if ids[address], err = change.PersonAt(spec.Address(address)); err != nil {
				return err
			}
		}
	}
	save(change, c.renamed(func(address spec.PersonID) spec.PersonID { return ids[address] }))
	return nil
}

func (c control) people() []spec.PersonID {
	return slices.Concat([]spec.PersonID{c.Chair, c.Holder}, c.Hands, c.Turns, slices.Collect(maps.Keys(c.Shares)))
}

func (c control) renamed(name func(spec.PersonID) spec.PersonID) control {
	next := c
	next.Chair, next.Holder, next.Hands, next.Turns, next.Shares = name(c.Chair), name(c.Holder), nil, nil, map[spec.PersonID]int{}
	for _, person := range c.Hands {
		next.Hands = append(next.Hands, name(person))
	}
	for _, person := range c.Turns {
		next.Turns = append(next.Turns, name(person))
	}
	for person, share := range c.Shares {
		next.Shares[name(person)] = share
	}
	return next
}

// changeHost gives the chair to the room's new owner, since a guest cannot hold it.
func changeHost(e *roomserver.Event, c *control) error {
	c.Chair = e.Subject
	c.markOpening(e.Seq)
	return nil
}
