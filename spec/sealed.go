package spec

import (
	"slices"
	"strconv"
	"strings"
)

// Restricted and sealed rooms have the same events as any other. Where content
// is someone's own words, it is a [Ciphertext] of what a managed room would hold.

// ClassOf returns a room's class, which its ID spells out unless it is [Managed].
// So a client knows to encrypt without asking, and no server can lower a class.
func ClassOf(room RoomID) Class {
	for _, class := range []Class{Restricted, Sealed} {
		if strings.HasPrefix(string(room), roomPrefix(class)) {
			return class
		}
	}
	return Managed
}

// Encrypted reports whether the room's members encrypt what they say.
func (id RoomID) Encrypted() bool { return ClassOf(id) != Managed }

// SpokenTypes are those whose content is a [Ciphertext] in an encrypted room.
var SpokenTypes = []EventType{
	Message, MessageEdit, ReactionAdd, ReactionRemove, TaskKey,
	MeetingAgenda, MeetingDecision, MeetingActionItem, RoundOpen, RoundContribution, VoteOpen,
}

// Spoken reports whether the type is one of [SpokenTypes].
func (t EventType) Spoken() bool { return slices.Contains(SpokenTypes, t) }

// KeyEpoch counts the changes to an encrypted room's keys, from 1. It is
// independent of the owner and membership epochs.
type KeyEpoch int64

// Ciphertext is the content of a spoken event in an encrypted room. The plaintext
// is the content's usual JSON, followed by spaces: at least [MinPaddedBytes], and
// a multiple of both that and an eighth of the greatest power of two within it.
type Ciphertext struct {
	Ciphertext []byte       `json:"ciphertext" doc:"In a sealed room, an MLSMessage that holds a PrivateMessage."`
	Epoch      KeyEpoch     `json:"epoch"`
	Commit     EventID      `json:"commit,omitzero" doc:"In a sealed room, the one that began the epoch. Its number alone can come again after a restore."`
	Binding    Hash         `json:"binding" doc:"The hash of all that is in clear. It is the ciphertext's authenticated data."`
	Wake       []Address    `json:"wake,omitempty" doc:"The addresses of the agents that the text mentions. Mentions of people stay inside."`
	Files      []Attachment `json:"files,omitempty" doc:"The plaintext's files, without their names, types and keys."`
	Items      int          `json:"items,omitzero" doc:"How many items the plaintext's agenda has, or options its vote. Readers check it."`
}

// MinPaddedBytes is the size that all short plaintexts share.
const MinPaddedBytes = 256

// Bind returns the binding that the ciphertext must have, if sender is to submit it to room.
func (c *Ciphertext) Bind(room RoomID, sender Address, sent Submission) Hash {
	var cause EventID
	if sent.Provenance != nil {
		cause = sent.Provenance.Cause
	}
	files := make([]string, len(c.Files))
	for i, file := range c.Files {
		files[i] = string(file.ArtifactID)
	}
	epoch := strconv.FormatInt(int64(c.Epoch), 10)
	fields := []any{room, epoch, sender, sent.Type, sent.Key, sent.Thread, sent.ReplyTo, sent.Target, cause, c.Wake, files}
	return taggedHash("parley/binding/v1\n", MustEncode(fields), nil)
}

// Unreadable says why a device shows an event of an encrypted room without its content.
type Unreadable string

// The reasons. [Unreadables] puts each in words.
const (
	BeforeDevice Unreadable = "before_device"
	BadSender    Unreadable = "invalid"
)

// Unreadables describes each reason to the person who meets it.
var Unreadables = map[Unreadable]string{
	BeforeDevice: "sent before this device had the room's keys",
	BadSender:    "its sender's device sent something invalid",
}
