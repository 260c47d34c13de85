package spec

import (
	"errors"

	quick "github.com/segmentio/encoding/json"
)

// DecodeServed parses what a reader's own server wrote: a [ServerFrame], an [EventPage], a
// [SyncPage] or a [Receipt]. It takes half the time of [Decode], and lets a repeated key or
// invalid UTF-8 pass, so it is not for evidence, nor for what a client or a partner sends.
func DecodeServed(data []byte, into any) error {
	return decodeQuickly(data, into, 0)
}

// DecodeStored is [DecodeServed] for an envelope that this domain wrote. Its strings share data's memory.
func DecodeStored(data []byte, into *Envelope) error {
	if err := decodeQuickly(data, into, quick.DontCopyString); err != nil {
		return err
	}
	return into.check()
}

func decodeQuickly(data []byte, into any, flags quick.ParseFlags) error {
	rest, err := quick.Parse(data, into, flags|quick.DontMatchCaseInsensitiveStructFields)
	if err == nil && len(rest) > 0 {
		return errors.New("there is more after the JSON value")
	}
	return err
}
