package authority

import (
	"context"
	"time"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// A partner's member is in a room exactly while they hold a grant there, which a
// member of this domain has issued. Nothing that their home says adds to it.

// guestAgentBudget bounds what a guest's agent may do here. What it may spend is its owner's business.
var guestAgentBudget = spec.Budget{Depth: spec.DefaultBudget.Depth, Turns: 1e9, TurnsPerHour: 1000, Tokens: 1, TurnTokens: 1, SpendMicros: 1}

// Sponsor gives a guest a grant in a room, in place of any that they hold there.
func (s *Service) Sponsor(change *roomserver.Change, sponsor, guest spec.PersonID, expires time.Time, also ...spec.GrantAction) {
	s.issue(change.Tx, spec.Grant{Issuer: sponsor, Holder: guest, Terms: spec.Terms{Room: change.Room.ID, Actions: append(also, spec.GrantVisit), ExpiresAt: expires}})
	change.Changed(string(change.Room.ID))
}

// AdmitAgent gives a guest's agent a grant, which ends when its owner leaves.
func (s *Service) AdmitAgent(change *roomserver.Change, owner, agent spec.PersonID) {
	s.issue(change.Tx, spec.Grant{Issuer: owner, Holder: agent, Terms: spec.Terms{
		Room: change.Room.ID, Actions: []spec.GrantAction{spec.GrantWake, spec.GrantSpeak}, Budget: guestAgentBudget, ExpiresAt: change.Now().Add(spec.MaxRoomLifetime),
	}})
}

// Sponsored counts the guests and invitations that a person answers for.
func (s *Service) Sponsored(ctx context.Context, sponsor spec.PersonID) (int64, error) {
	return store.One(ctx, s.db, store.Value[int64], `SELECT count(*) FROM grants WHERE issuer = $1 AND kind = 'room' AND ended_at = 0 AND substr(holder, 1, 1) = 'p'`, sponsor)
}

// EndHosting ends the grants of guests and their agents, in a room that has moved to a partner.
func EndHosting(tx *ledger.Tx, room spec.RoomID) {
	end(tx, spec.EndDeparted, `room = $3 AND (SELECT home FROM people WHERE id = holder) <> ''`, room)
}

// EndSponsorships has the grants of some people's guests expire now, which takes the guests
// out of their rooms. A guest keeps a DM, where nobody is left to hear.
func EndSponsorships(tx *ledger.Tx, sponsors ...spec.PersonID) {
	tx.Write(`
		UPDATE grants SET expires_at = $1 WHERE issuer = ANY($2) AND kind = 'room' AND ended_at = 0
			AND EXISTS (SELECT 1 FROM people WHERE id = grants.holder AND owner = '') AND EXISTS (SELECT 1 FROM rooms WHERE id = grants.room AND kind <> 'dm')`,
		tx.Now().UnixMilli(), store.Strings(sponsors))
}
