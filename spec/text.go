package spec

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// RoomMention is the name that mentions everyone in a room.
const RoomMention = "room"

var (
	handlePattern   = Pattern(`^[a-z0-9]([a-z0-9._-]*[a-z0-9])?$`)
	reservedHandles = []string{RoomMention, "here", "all", "everyone", "me"}
)

// CheckHandle refuses a handle that is not lower-case ASCII. Display names may
// look alike; handles are what tells two people apart.
func CheckHandle(handle string) error {
	if len(handle) > MaxHandleBytes || !handlePattern().MatchString(handle) {
		return Errorf(InvalidRequest, "a handle is 1 to %d lower-case letters and digits, with . _ or - between them", MaxHandleBytes)
	}
	if slices.Contains(reservedHandles, handle) {
		return Errorf(InvalidRequest, "the handle %q is reserved", handle)
	}
	return nil
}

// CheckName refuses a name that is blank or too long, or that could disguise
// the text around it.
func CheckName(field, name string) error {
	if strings.TrimSpace(name) == "" {
		return Errorf(InvalidRequest, "%s is empty", field)
	}
	return CheckLine(field, name, MaxNameRunes)
}

// CheckLine refuses text that is not one line of at most maxRunes characters.
func CheckLine(field, text string, maxRunes int) error {
	if !utf8.ValidString(text) {
		return Errorf(InvalidRequest, "%s is not valid UTF-8", field)
	}
	if utf8.RuneCountInString(text) > maxRunes {
		return Errorf(TooLarge, "%s is longer than %d characters", field, maxRunes)
	}
	if strings.ContainsFunc(text, IsControl) {
		return Errorf(InvalidRequest, "%s contains a control or text-direction character", field)
	}
	return nil
}

// IsControl reports whether r can move a cursor, break a line or reverse the
// text that follows it.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || r >= '\u2028' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// CheckBody refuses a message body that is blank or too long.
func CheckBody(body string) error {
	if len(body) > MaxBodyBytes {
		return Errorf(TooLarge, "the text is %d bytes; the limit is %d", len(body), MaxBodyBytes)
	}
	if strings.TrimSpace(body) == "" {
		return Errorf(InvalidRequest, "the text is empty")
	}
	return nil
}

// CheckKey refuses an idempotency key that is not short, printable text.
func CheckKey(key string) error {
	if key == "" || len(key) > MaxKeyBytes {
		return Errorf(InvalidRequest, "key must be 1 to %d bytes", MaxKeyBytes)
	}
	return CheckLine("key", key, MaxKeyBytes)
}
