package spec

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
)

// Hash is a SHA-256 value. In JSON it is unpadded base64url.
type Hash [sha256.Size]byte

var hashEncoding = base64.RawURLEncoding.Strict()

func (h Hash) String() string { return hashEncoding.EncodeToString(h[:]) }

// AppendText implements [encoding.TextAppender].
func (h Hash) AppendText(to []byte) ([]byte, error) { return hashEncoding.AppendEncode(to, h[:]), nil }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return h.AppendText(nil) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) == hashEncoding.EncodedLen(len(h)) {
		// The decoder skips line breaks, and then fills only part of the hash.
		if n, err := hashEncoding.Decode(h[:], text); err != nil || n == len(h) {
			return err
		}
	}
	return errors.New("not a SHA-256 hash")
}

// SaltBytes is the length of a payload's salt.
const SaltBytes = 32

// Digest commits to a payload. Without the salt, which is erased with the
// payload, even a one-word message cannot be guessed from it.
func Digest(salt, payload []byte) Hash { return taggedHash("parley/payload/v1\n", salt, payload) }

// EnvelopeHash stands for an event in its room's chain.
func EnvelopeHash(envelope []byte) Hash { return taggedHash("parley/envelope/v1\n", envelope, nil) }

// Link extends a room's chain. The link before seq 1 is all zeros.
func Link(previous Hash, seq int64, envelopeHash Hash) Hash {
	return taggedHash("parley/link/v1\n", binary.BigEndian.AppendUint64(previous[:], uint64(seq)), envelopeHash[:])
}

func taggedHash(tag string, first, second []byte) (sum Hash) {
	h := sha256.New()
	h.Write([]byte(tag))
	h.Write(first)
	h.Write(second)
	h.Sum(sum[:0])
	return sum
}

// Acceptance says how safely an event is stored.
type Acceptance string

// The states of acceptance.
const (
	AcceptedLocal   Acceptance = "accepted_local"   // flushed to one machine's disk
	AcceptedDurable Acceptance = "accepted_durable" // confirmed by a synchronous standby
	RemoteAccepted  Acceptance = "remote_accepted"  // by the other domain, whose signed claim that is
	Forwarding      Acceptance = "queued"           // on the sender's home server, and not yet with the room's owner
)

// AcceptedIf returns the state in which a room's owner takes an event.
func AcceptedIf(durable bool) Acceptance {
	if durable {
		return AcceptedDurable
	}
	return AcceptedLocal
}

// RoomHead is a domain's statement that a room's chain reached Link at Seq: the
// owner's or, as [RemoteAccepted], a partner's about its copy.
type RoomHead struct {
	Domain      string     `json:"domain"`
	Room        RoomID     `json:"room_id"`
	OwnerEpoch  OwnerEpoch `json:"owner_epoch"`
	Incarnation string     `json:"incarnation"`
	Seq         int64      `json:"seq"`
	Link        Hash       `json:"link"`
	State       Acceptance `json:"state" enum:"accepted_local,accepted_durable,remote_accepted"`
}

// Preimage returns the exact bytes that the owner signs.
func (h RoomHead) Preimage() []byte {
	return fmt.Appendf(nil, "parley/room-head/v1\n%s\n%s\n%d\n%s\n%d\n%s\n%s\n", h.Domain, h.Room, h.OwnerEpoch, h.Incarnation, h.Seq, h.Link, h.State)
}

// KeyPurpose says what a key may sign. No key has two purposes.
type KeyPurpose string

// The purposes of a domain's public keys.
const (
	ReceiptKey  KeyPurpose = "receipt"
	AuditKey    KeyPurpose = "audit"
	ApprovalKey KeyPurpose = "approval"
)

// PublicKey is one of a domain's Ed25519 verification keys.
type PublicKey struct {
	Purpose KeyPurpose `json:"purpose" enum:"receipt,audit,approval,export,lease"`
	Key     []byte     `json:"key"`
}

// Keyring is a domain's founding keys, which sign or endorse all that it says.
type Keyring []PublicKey

// ChainEntry is the evidence for one seq. An event that the reader may not
// see is only its hash; a deleted one has no salt or payload.
type ChainEntry struct {
	Seq          int64  `json:"seq"`
	EnvelopeHash Hash   `json:"envelope_hash"`
	Envelope     []byte `json:"envelope,omitzero"`
	Salt         []byte `json:"salt,omitzero"`
	Payload      []byte `json:"payload,omitzero"`
	// These are set only between partners.
	Signature []byte `json:"signature,omitzero"`
	Deleted   bool   `json:"deleted,omitzero"`
	Withheld  bool   `json:"withheld,omitzero"`
}

// ChainPage is a gapless stretch of a room's chain, ending at a signed head.
type ChainPage struct {
	Previous  Hash         `json:"previous" doc:"The link before the first entry."`
	Entries   []ChainEntry `json:"entries"`
	Head      RoomHead     `json:"head,omitzero"`
	Signature []byte       `json:"signature,omitzero"`
	More      bool         `json:"more"`
}

// Verify checks that the page's entries, and nothing else, lead from Previous
// to a head that one of the keys signed. They must be those of the head's domain.
func (p *ChainPage) Verify(keys Keyring, room RoomID) error {
	_, err := p.Open(keys, room)
	return err
}

// Open is [ChainPage.Verify], and returns each entry's envelope, or nil for one that is only a hash.
func (p *ChainPage) Open(keys Keyring, room RoomID) (envelopes []*Envelope, err error) {
	if len(p.Entries) == 0 {
		return nil, nil
	}
	link, seq := p.Previous, p.Entries[0].Seq-1
	for _, entry := range p.Entries {
		if seq++; entry.Seq != seq {
			return nil, fmt.Errorf("the chain has a gap at seq %d", seq)
		}
		envelope, err := entry.Open(room)
		if err != nil {
			return nil, fmt.Errorf("seq %d: %w", seq, err)
		}
		envelopes, link = append(envelopes, envelope), Link(link, seq, entry.EnvelopeHash)
	}
	if p.Head.Room != room || p.Head.Seq != seq || p.Head.Link != link {
		return nil, fmt.Errorf("the chain up to seq %d does not lead to the signed head", seq)
	}
	if p.Head.State == RemoteAccepted || !keys.Verify(ReceiptKey, p.Head.Preimage(), p.Signature) {
		return nil, fmt.Errorf("the head at seq %d is not signed by the room's owner", seq)
	}
	return envelopes, nil
}

// Open checks an entry against its own hash, and returns its envelope if it has one.
func (e ChainEntry) Open(room RoomID) (*Envelope, error) {
	if e.Envelope == nil && e.Payload == nil {
		return nil, nil
	}
	if EnvelopeHash(e.Envelope) != e.EnvelopeHash {
		return nil, errors.New("the envelope does not match its hash")
	}
	envelope, err := ParseEnvelope(e.Envelope)
	switch {
	case err != nil:
		return nil, err
	case envelope.Room != room:
		return nil, errors.New("the envelope is of another room")
	case e.Payload != nil && !envelope.commitsTo(e.Salt, e.Payload):
		return nil, errors.New("the payload does not match its digest")
	}
	return envelope, nil
}

// Head returns the statement that the envelope's domain signs for it, at seq and link.
func (e *Envelope) Head(seq int64, link Hash, state Acceptance) RoomHead {
	return RoomHead{Domain: e.Domain, Room: e.Room, OwnerEpoch: e.OwnerEpoch, Incarnation: e.Incarnation, Seq: seq, Link: link, State: state}
}

// commitsTo fixes the salt's length, or bytes could move between salt and payload.
func (e *Envelope) commitsTo(salt, payload []byte) bool {
	return len(salt) == SaltBytes && Digest(salt, payload) == e.Digest
}
