package tasks

import (
	"cmp"
	"context"
	"strings"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/spec"
)

// FindRoom returns the DM of the people who answer for the caller and for a recipient.
func (s *Service) FindRoom(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.TaskRoomRequest]) (found spec.TaskRoom, err error) {
	name := strings.ToLower(strings.TrimPrefix(strings.TrimSpace(in.Body.To), "@"))
	if found.To = spec.Address(name); spec.IsPersonID(name) {
		person, _ := s.Directory.Find(ctx, name) // If there is none, the address is not valid.
		found.To = person.Address()
	} else if !strings.Contains(name, "@") {
		found.To += spec.Address("@" + s.domain)
	}
	if !found.To.Valid() {
		return found, spec.Errorf(spec.NotFound, "%.80q names nobody; a person is name or name@domain, and an agent is owner/name", in.Body.To)
	}
	var owner spec.Profile
	if caller.Agent() == "" {
		owner, err = s.Partners.LookUp(ctx, caller, &spec.OfPerson{Person: string(found.To.Owner())})
	} else if err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error { return s.mayAssign(tx, caller, "", false, found.To) }); err == nil {
		owner.PersonID, err = s.idOf(ctx, found.To.Owner())
	}
	if err = cmp.Or(err, s.checkEnrolled(ctx, owner.PersonID, found.To)); err != nil {
		return found, err
	}
	if found.To.IsAgent() && cmp.Or(in.Body.Class, spec.Managed) != spec.Managed {
		return found, invalid("an agent has no keys to an encrypted DM; assign the task in an encrypted room that it is in")
	}
	found.RoomID, err = s.Rooms.FindDM(ctx, caller, spec.NewDM{People: []spec.PersonID{owner.PersonID}, Class: in.Body.Class}, findRoom)
	if code := spec.CodeOf(err); caller.Agent() != "" && found.To.Home() != s.domain && (code == spec.NotFound || code == spec.Forbidden) {
		err = spec.Errorf(spec.Forbidden, "an agent cannot invite a guest; its owner must first open a DM with %s", found.To.Owner())
	}
	return found, err
}

// checkEnrolled refuses an agent of this domain that does not exist. Of a partner's, only its owner can say.
func (s *Service) checkEnrolled(ctx context.Context, owner spec.PersonID, to spec.Address) error {
	if handle, home := to.Split(); to.IsAgent() && home == s.domain {
		if _, err := account.FindAgent(ctx, s.db, owner, handle); spec.CodeOf(err) != spec.NotFound {
			return err
		}
		return spec.Errorf(spec.NotFound, "there is no agent %s; check its name with its owner", handle)
	}
	return nil
}
