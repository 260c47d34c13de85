package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"parley/spec"
)

var guestCommands = []command{
	{
		use: "sponsor ROOM PERSON", short: "Become a guest's sponsor, which also renews their access", run: inRoom(sponsor),
		flags: []flag{{"expires", fmt.Sprintf("end their access at this `DATE` (default in %d days)", spec.DefaultGuestLifetime/day)}},
	},
	{
		use: "reproof-link ROOM PERSON", short: "Get the link with which your guest makes a passkey here; needs approval", run: inRoom(reproofLink),
		long: "Guests need one if their domain was added with --reproof. A new passkey replaces their earlier one.",
	},
}

// foreign reports whether an ID is another domain's.
func foreign[ID ~string](s *session, id ID) bool {
	return id != "" && spec.DomainOf(id) != s.client.Identity().Domain
}

// inviteGuests makes an invitation of adding a partner's person, who joins only by accepting.
func inviteGuests(s *session, _ spec.RoomID, submission *spec.Submission) error {
	if submission.Type = spec.MemberAdd; foreign(s, submission.Subject) && !submission.Subject.IsAgent() {
		submission.Type = spec.MemberInvite
	}
	return nil
}

// inUse leaves out the rooms that yield their names: one that has a successor, and a
// partner's invitation, with which anyone there could otherwise take a name over.
func (s *session) inUse(rooms []spec.Room) []spec.Room {
	return slices.DeleteFunc(slices.Clone(rooms), func(room spec.Room) bool {
		return room.Successor != "" || room.Membership == spec.Invited && room.OwnerDomain != s.client.Identity().Domain
	})
}

// sharedWith says which other domains have a part in a room.
func (s *session) sharedWith(room *spec.Room) string {
	domains := slices.Clone(room.Partners)
	if at := slices.Index(domains, room.OwnerDomain); at >= 0 {
		domains[at] += " (owner)"
	}
	return join(domains)
}

func inviter(room *spec.Room) string {
	if room.InvitedBy == nil {
		return ""
	}
	return cellText(*room.InvitedBy)
}

var standings = map[spec.Standing]string{
	spec.Moving:       "changing owners; sends wait for a moment",
	spec.Unconfirmed:  "frozen after a restore, until its partners confirm how it stands",
	spec.Disconnected: "read-only, since this domain is no longer linked with its owner",
	spec.Quarantined:  "read-only, since two different histories were signed for it; 'parley room succeed' starts a successor",
	spec.Tombstoned:   "closed, since a successor has taken its place",
}

func (s *session) sharingRows(room *spec.Room, sharing *spec.Sharing) []row {
	rows := []row{
		{"Shared with", s.sharedWith(room)}, {"Standing", standings[room.Standing]}, {"Successor", room.Successor}, {"Transfer", describeTransfer(room)},
	}
	if sharing == nil || len(room.Partners)+len(sharing.Motions) == 0 {
		return rows
	}
	rows = append(rows, row{"Approvers", fmt.Sprintf("%d of %s", room.Governance.TransferThreshold, join(sharing.Approvers))}, row{"Recoverers", join(sharing.Recoverers)})
	for _, guest := range sharing.Guests {
		terms := "sponsored by @" + guest.Sponsor.Handle
		if guest.Unsponsored {
			terms = "unsponsored, so they can only read"
		}
		rows = append(rows, row{"Guest", fmt.Sprintf("@%s: %s, %s, until %s", guest.Handle, guest.Membership, terms, cellText(guest.ExpiresAt))})
	}
	for _, partner := range sharing.Partners {
		rows = append(rows, row{"Copy", fmt.Sprintf("%s has confirmed up to event %d%s", partner.Domain, partner.Head.Seq, when(partner.Waiting, "; more is waiting"))})
	}
	for _, motion := range sharing.Motions {
		rows = append(rows, row{"Motion", describeMotion(&motion)})
	}
	return rows
}

func sponsor(s *session, room spec.RoomID) error {
	expires, err := s.moment("expires")
	if err != nil {
		return err
	}
	guest := handle(s.value("PERSON"))
	_, err = call(s, spec.SponsorGuest, spec.Sponsorship{Room: room, Person: guest, Body: spec.SponsorshipTerms{ExpiresAt: expires}})
	return s.confirm(err, "You now sponsor @"+guest)
}

func reproofLink(s *session, room spec.RoomID) error {
	link, err := call(s, spec.LinkGuest, spec.OfGuest{Room: room, Person: handle(s.value("PERSON"))})
	if err != nil {
		return err
	}
	return s.describe(link, row{"Link", link.URL}, row{"Expires", link.ExpiresAt},
		row{"Next", "Give it to them by a way that their own server cannot read, so not in a Parley message. It works once."})
}

// withHostKey adds to a host's request for re-proof the key that its page must show.
func (s *session) withHostKey(err error) error {
	refusal, ok := errors.AsType[*spec.Error](err)
	if !ok || refusal.Code != spec.ApprovalPending || refusal.OwnerDomain == "" {
		return err
	}
	key, keyErr := s.client.KeyFingerprint(refusal.OwnerDomain)
	return cmp.Or(keyErr, fmt.Errorf("%w\nApprove only if the page shows this device's key, %s", err, key))
}

// asksReproof is only for advice, so a failure to find out is no.
func (s *session) asksReproof(domain string) bool {
	all, _ := call(s, spec.ListPartners, spec.Empty{})
	return slices.ContainsFunc(all.Partners, func(p spec.Partner) bool { return p.Domain == domain && p.Reproof })
}
