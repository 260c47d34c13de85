package roomserver

import (
	"slices"

	"parley/spec"
)

// In a restricted or sealed room, the content of a spoken event is a ciphertext.
// The server enforces what is beside it, and leaves edits, reactions, mentions of
// people and search to the members' devices.

// GuardClass has a room's owner ask guard about each ciphertext, once policy has allowed it.
func (s *Service) GuardClass(class spec.Class, guard func(*Event, *spec.Ciphertext) error) {
	for name := range s.types {
		if !name.Spoken() {
			continue
		}
		s.Precede(name, func(e *Event) error {
			if e.Room.Class != class || e.Remote() {
				return nil
			}
			return guard(e, e.Parsed.(*spec.Ciphertext))
		})
	}
}

func parseCiphertext(class spec.Class, payload []byte) (*spec.Ciphertext, error) {
	var sealed spec.Ciphertext
	err := spec.Decode(payload, &sealed)
	switch {
	case err != nil && spec.CodeOf(err) != spec.InvalidRequest:
		return nil, err
	case err != nil || len(sealed.Ciphertext) < spec.MinPaddedBytes || sealed.Epoch < 1:
		return nil, spec.Errorf(spec.InvalidRequest, "a %s room takes only a padded ciphertext, with its epoch and binding; send with a client that holds the room's keys", class)
	case sealed.Items < 0 || sealed.Items > spec.MaxListItems:
		return nil, spec.Errorf(spec.InvalidRequest, "items must be from 0 to %d", spec.MaxListItems)
	case len(sealed.Wake) > spec.MaxMentions || slices.ContainsFunc(sealed.Wake, func(agent spec.Address) bool { return !agent.Valid() || !agent.IsAgent() }):
		return nil, spec.Errorf(spec.InvalidRequest, "wake takes the addresses of at most %d agents", spec.MaxMentions)
	}
	return &sealed, nil
}

// checkBinding refuses a ciphertext that was made for another event. Its readers would too.
func (d *draft) checkBinding(room spec.RoomID, sender spec.Address) error {
	if sealed, ok := d.Parsed.(*spec.Ciphertext); ok && sealed.Binding != sealed.Bind(room, sender, d.Submission) {
		return spec.Errorf(spec.InvalidRequest, "the ciphertext is bound to another room, sender, key or reference, and cannot be replayed as this event")
	}
	return nil
}
