package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

const (
	defaultMoveWait = 2 * time.Minute
	movePoll        = 100 * time.Millisecond
)

func transfer(s *session, room spec.RoomID) error {
	switch {
	case s.has("abort") && s.has("history"):
		return Usagef("--abort does not go with --history")
	case s.has("abort"):
		_, err := call(s, spec.AbortTransfer, spec.InRoom{Room: room})
		return s.confirm(err, "Called the transfer off")
	case s.value("to") == "":
		return Usagef("give --to, or --abort")
	}
	to := strings.ToLower(strings.TrimSpace(s.value("to")))
	s.shareAgenda(room) // If it is a meeting, its chair moves too.
	motion, err := call(s, spec.ProposeTransfer, spec.ToRoom[spec.NewTransfer]{Room: room, Body: spec.NewTransfer{To: to, History: s.has("history")}})
	return s.reportMotion(room, &motion, err, fmt.Sprintf("The room moves when someone at %s runs: parley room accept-transfer %s", to, room))
}

func describeTransfer(room *spec.Room) string {
	t := room.Transfer
	if t == nil {
		return ""
	}
	return fmt.Sprintf("to %s, %s; %s", t.To, released(t), cmp.Or(when(t.Consented, "accepted there, and under way"), "waiting to be accepted there"))
}

func released(t *spec.Transfer) string {
	return cmp.Or(when(t.History, "with its whole history"), "with only the history that members there have seen")
}

func acceptTransfer(s *session) error {
	patience, err := s.duration("timeout", defaultMoveWait)
	if err != nil {
		return err
	}
	offered, err := call(s, spec.ListTransfers, spec.Empty{})
	if err != nil || !s.has("ROOM") && !s.has("decline") {
		return list(s, each(offered.Rooms, err), "ROOM,FROM,HISTORY,ID", func(offer *spec.OfferedRoom) row {
			return row{"#" + offer.Name, offer.OwnerDomain, released(&offer.Transfer), offer.RoomID}
		})
	}
	offer, err := s.findOffer(offered.Rooms)
	if err != nil {
		return s.unchanged(err)
	}
	if s.has("decline") {
		_, err := call(s, spec.AbortTransfer, spec.InRoom{Room: offer.RoomID})
		return s.confirm(err, "Declined")
	}
	if !offer.Transfer.Consented {
		if _, err := call(s, spec.AcceptTransfer, spec.InRoom{Room: offer.RoomID}); err != nil {
			return err
		}
	}
	s.tell("Accepted. Waiting for %s to hand the room over…", offer.OwnerDomain)
	return s.awaitMove(offer, time.Now().Add(patience))
}

// findOffer looks among the offers, since an administrator need not be in the room.
func (s *session) findOffer(offers []spec.OfferedRoom) (*spec.OfferedRoom, error) {
	var rooms []spec.Room
	for _, offer := range offers {
		rooms = append(rooms, spec.Room{RoomID: offer.RoomID, RoomSettings: spec.RoomSettings{Name: offer.Name}})
	}
	var id spec.RoomID
	switch named := sdk.RoomsNamed(rooms, strings.TrimSpace(s.value("ROOM"))); {
	case len(named) > 1:
		return nil, errors.New("several rooms of that name are on offer; use the ID that 'parley room accept-transfer' lists")
	case len(named) == 1 && !spec.IsRoomID(s.value("ROOM")) && !strings.HasPrefix(s.value("ROOM"), "@"):
		id = named[0].RoomID
	default:
		var err error
		if id, err = s.room(); err != nil {
			return nil, err
		}
	}
	if at := slices.IndexFunc(offers, func(offer spec.OfferedRoom) bool { return offer.RoomID == id }); at >= 0 {
		return &offers[at], nil
	}
	if room, err := call(s, spec.GetRoom, spec.InRoom{Room: id}); err == nil && room.OwnerDomain == s.client.Identity().Domain && !s.has("decline") {
		return nil, spec.Errorf(spec.NoChange, "%s owns the room already", room.OwnerDomain)
	}
	return nil, errors.New("that room is not on offer to this domain; one of its approvers must first run 'parley room transfer'")
}

// awaitMove returns once the room takes sends here.
func (s *session) awaitMove(offer *spec.OfferedRoom, deadline time.Time) error {
	for tick := time.Tick(movePoll); ; {
		// The offer is looked at first, so that its absence and a foreign owner can only mean an abort.
		offered, err := call(s, spec.ListTransfers, spec.Empty{})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(offered.Rooms, func(o spec.OfferedRoom) bool { return o.Transfer.ID == offer.Transfer.ID }) {
			room, err := s.placeOf(offer)
			switch {
			case err != nil:
				return err
			case room.OwnerDomain != s.client.Identity().Domain:
				return fmt.Errorf("the transfer was called off, and %s still owns the room", offer.OwnerDomain)
			case room.Standing != spec.Moving:
				return s.report(room, "%s now owns %s", room.OwnerDomain, room.RoomID)
			}
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the room has not moved yet. Your acceptance stands, so it will once %s can be reached and the history is copied; run this again to go on waiting", offer.OwnerDomain)
		}
		select {
		case <-tick:
		case <-s.ctx.Done():
			return errors.New("interrupted; your acceptance stands")
		}
	}
}

// place is where a room is.
type place struct {
	RoomID      spec.RoomID     `json:"room_id"`
	OwnerDomain string          `json:"owner_domain"`
	OwnerEpoch  spec.OwnerEpoch `json:"owner_epoch,omitzero"`
	Standing    spec.Standing   `json:"-"`
}

// placeOf falls back on the inventory, which is all that an administrator who is no member sees of a room.
func (s *session) placeOf(offer *spec.OfferedRoom) (place, error) {
	room, err := call(s, spec.GetRoom, spec.InRoom{Room: offer.RoomID})
	if spec.CodeOf(err) != spec.NotFound {
		return place{room.RoomID, room.OwnerDomain, room.OwnerEpoch, room.Standing}, err
	}
	peer, err := call(s, spec.GetPeer, spec.OfPeer{Domain: offer.OwnerDomain})
	for _, shared := range peer.Traffic.Rooms {
		if shared.RoomID == offer.RoomID {
			return place{RoomID: shared.RoomID, OwnerDomain: shared.OwnerDomain, Standing: shared.Standing}, nil
		}
	}
	return place{}, err
}
