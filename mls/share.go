package mls

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"parley/roomserver"
	"parley/spec"
)

// handover is each home's devices, with which a room's next owner goes on at the same epoch.
type handover map[string]spec.GuestDevices

// share has a room's group go to its copies, and its devices to its next owner.
func (s *Service) share() {
	s.rooms.AddPart(roomserver.Part{Name: "sealed", Live: true, Read: s.readGroup, Adopt: adoptGroup})
	s.rooms.AddPart(roomserver.Part{Name: "sealed.devices", Read: s.readHandover, Adopt: s.adoptHandover})
	s.ledger.Observe(s.telling.observe)
}

func (s *Service) readGroup(ctx context.Context, view *roomserver.PartnerView) (jsontext.Value, error) {
	if view.Room.Class != spec.Sealed {
		return nil, nil
	}
	g, err := s.loadGroup(ctx, view.Room.Number)
	return spec.MustEncode(g), err
}

func adoptGroup(c *roomserver.Change, part jsontext.Value) error {
	var g group
	if err := spec.Decode(part, &g); err != nil {
		return err
	}
	saveGroup(c, g)
	return checkRule(&g.AgentRule)
}

func (s *Service) readHandover(ctx context.Context, view *roomserver.PartnerView) (jsontext.Value, error) {
	if view.Room.Class != spec.Sealed {
		return nil, nil
	}
	h, err := s.guestDevices(ctx, view.Room.Number)
	if err != nil {
		return nil, err
	}
	own, err := s.ownList(ctx, view.Room)
	own.AsOfMS = 0
	h[s.domain()] = own
	return spec.MustEncode(h), err
}

func (s *Service) adoptHandover(c *roomserver.Change, part jsontext.Value) error {
	var h handover
	if err := spec.Decode(part, &h); err != nil {
		return err
	}
	c.Write(`DELETE FROM guest_devices WHERE room = $1`, c.Room.Number)
	delete(h, s.domain())
	for home, list := range h {
		if err := checkList(home, &list); err != nil {
			return err
		}
		list.AsOfMS = 0 // It is hearsay, which any word from the home replaces.
		saveList(c, home, &list)
	}
	return nil
}
