package spec

import (
	"time"

	"github.com/go-json-experiment/json"
)

// Class says who can read a room's content.
type Class string

// The content classes.
const (
	Managed    Class = "c1" // the server can read it; encrypted at rest
	Restricted Class = "c2" // members and the enclave
	Sealed     Class = "c3" // members only
)

// Refs are the references of an event that the server enforces, and so keeps
// outside the encrypted payload.
type Refs struct {
	Thread  EventID  `json:"thread,omitzero" doc:"The root of the thread that a message is in."`
	ReplyTo EventID  `json:"reply_to,omitzero" doc:"The message that a message answers."`
	Target  EventID  `json:"target,omitzero" doc:"The event that an edit, deletion, reaction, pin or ballot applies to."`
	Subject PersonID `json:"subject,omitzero" doc:"The person that a membership, floor or action-item event is about."`
}

// Envelope is the immutable record of an event. Its exact bytes are hashed
// into the room's chain. It holds no content, only a salted digest, so it
// outlives the erasure of its payload.
type Envelope struct {
	Version         int             `json:"v"`
	Domain          string          `json:"domain"`
	Incarnation     string          `json:"incarnation"`
	Room            RoomID          `json:"room_id"`
	OwnerEpoch      OwnerEpoch      `json:"owner_epoch"`
	MembershipEpoch MembershipEpoch `json:"membership_epoch"`
	Class           Class           `json:"class"`
	Type            EventType       `json:"type"`
	Actor           Actor           `json:"actor"`
	Key             string          `json:"key,omitzero"`
	Digest          Hash            `json:"digest"`
	TimeMS          int64           `json:"time"`
	Refs
	Mentions     []PersonID  `json:"mentions,omitempty"`
	MentionsRoom bool        `json:"mentions_room,omitzero"`
	Provenance   *Provenance `json:"provenance,omitzero"`
	Origin       *Origin     `json:"origin,omitzero"`
	// Critical lists fields that a reader must understand to use the event.
	Critical []string `json:"critical,omitempty"`
}

// ParseEnvelope reads an envelope. Unknown fields are passed over, unless the
// envelope marks them critical.
func ParseEnvelope(data []byte) (*Envelope, error) {
	var envelope Envelope
	if err := json.Unmarshal(data, &envelope); err != nil {
		return nil, Errorf(MalformedJSON, "malformed envelope: %v", err)
	}
	if err := envelope.check(); err != nil {
		return nil, err
	}
	return &envelope, nil
}

func (e *Envelope) check() error {
	switch {
	case e.Version != Version:
		return Errorf(UnsupportedVersion, "the envelope has version %d; this program knows %d", e.Version, Version)
	case len(e.Critical) > 0:
		return Errorf(UnknownCriticalField, "the envelope needs the unknown field %q", e.Critical[0])
	case !e.Actor.Valid():
		return Errorf(InvalidRequest, "the envelope's actor is not a valid %q", e.Actor.Kind)
	}
	return nil
}

// TimeOf converts Unix milliseconds, the protocol's precision, to a UTC time.
// Zero stands for no time.
func TimeOf(unixMS int64) time.Time {
	if unixMS == 0 {
		return time.Time{}
	}
	return time.UnixMilli(unixMS).UTC()
}

// UnixMS undoes [TimeOf].
func UnixMS(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
