package spec

import (
	"crypto/rand"
	"encoding/base32"
	"strconv"
	"strings"
)

// An ID reads "kind_local:domain". The domain is the one that issued it or, for a
// person, their home. It never changes, even when a room moves to another owner.
type (
	// PersonID names a human principal. It is never reassigned.
	PersonID string
	// HarnessID names one enrolled installation: a browser, a CLI or an agent.
	HarnessID string
	// RoomID names a room.
	RoomID string
	// MemberID names a person within one room.
	MemberID string
	// EventID names an event by its seq and the start of its chain link.
	EventID string
)

type (
	// OwnerEpoch counts a room's owners, from 1.
	OwnerEpoch int64
	// MembershipEpoch counts the changes to a room's roster.
	MembershipEpoch int64
)

const idBytes = 10

var (
	idEncoding    = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)
	domainPattern = Pattern(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*$`)
)

// ValidDomain reports whether name is a lower-case DNS name.
func ValidDomain(name string) bool {
	return len(name) <= 253 && domainPattern().MatchString(name)
}

// RandomName returns 80 random bits in the alphabet of IDs.
func RandomName() string {
	var raw [idBytes]byte
	rand.Read(raw[:])
	return idEncoding.EncodeToString(raw[:])
}

// NewPersonID returns a fresh ID in domain.
func NewPersonID(domain string) PersonID { return PersonID("p_" + RandomName() + ":" + domain) }

// NewHarnessID returns a fresh ID in domain.
func NewHarnessID(domain string) HarnessID { return HarnessID("h_" + RandomName() + ":" + domain) }

// NewRoomID returns a fresh ID in domain, from which [ClassOf] reads the class.
func NewRoomID(domain string, class Class) RoomID {
	return RoomID(roomPrefix(class) + RandomName() + ":" + domain)
}

func roomPrefix(class Class) string {
	if class == Managed {
		return "r_"
	}
	return "r_" + string(class) + "_"
}

// EventIDOf returns the ID of the event that domain sequenced at seq.
func EventIDOf(domain string, seq int64, link Hash) EventID {
	return EventID("e_" + strconv.FormatInt(seq, 10) + "_" + idEncoding.EncodeToString(link[:idBytes]) + ":" + domain)
}

// Seq returns the seq that the ID claims, or 0 if it is not an event ID.
func (id EventID) Seq() int64 {
	rest, isEvent := strings.CutPrefix(string(id), "e_")
	if !isEvent {
		return 0
	}
	digits, _, _ := strings.Cut(rest, "_")
	seq, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || seq < 1 {
		return 0
	}
	return seq
}

// DomainOf returns the domain in id.
func DomainOf[ID ~string](id ID) string {
	_, domain, _ := strings.Cut(string(id), ":")
	return domain
}

// IsRoomID reports whether text has the form of a room ID.
func IsRoomID(text string) bool { return isID(roomPrefix(ClassOf(RoomID(text))), text) }

// IsPersonID reports whether text has the form of a person's or an agent's ID.
func IsPersonID(text string) bool { return isID("p_", text) || isID("a_", text) }

func isID(prefix, text string) bool {
	rest, hasPrefix := strings.CutPrefix(text, prefix)
	local, domain, _ := strings.Cut(rest, ":")
	raw, err := idEncoding.DecodeString(local)
	// The decoder skips line breaks, so the length of the text is checked too.
	return hasPrefix && err == nil && len(raw) == idBytes && len(local) == idEncoding.EncodedLen(idBytes) && ValidDomain(domain)
}
