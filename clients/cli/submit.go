package cli

import (
	"fmt"

	"parley/clients/sdk"
	"parley/spec"
)

// filler completes a submission from a command's arguments.
type filler func(s *session, room spec.RoomID, submission *spec.Submission) error

// submits returns the body of a command that adds an event to ROOM. EVENT, if
// the command has it, is the target. There is an event for each PERSON, who is
// its subject.
func submits(eventType spec.EventType, done string, fillers ...filler) func(*session) error {
	return func(s *session) error {
		room, err := s.room()
		if err != nil {
			return err
		}
		submission := spec.Submission{Type: eventType}
		if submission.Target, err = s.event(room, "EVENT"); err != nil {
			return err
		}
		subjects := []spec.PersonID{""}
		if s.has("PERSON") {
			if subjects, err = s.people(s.arguments["PERSON"]); err != nil {
				return err
			}
		}
		for _, submission.Subject = range subjects {
			submission.Key = sdk.NewKey()
			for _, fill := range fillers {
				if err := fill(s, room, &submission); err != nil {
					return err
				}
			}
			if err := s.submit(room, submission, done); err != nil {
				return err
			}
		}
		s.settle(room, submission.Type)
		return nil
	}
}

// content returns a filler that sets the submission's content.
func content[T any](read func(*session) (T, error)) filler {
	return func(s *session, _ spec.RoomID, submission *spec.Submission) error {
		value, err := read(s)
		if err == nil {
			submission.Content = spec.MustEncode(value)
		}
		return err
	}
}

var withText = content(func(s *session) (spec.TextContent, error) {
	text, err := s.text()
	return spec.TextContent{Body: text}, err
})

func (s *session) submit(room spec.RoomID, submission spec.Submission, done string) error {
	receipt, err := s.client.Submit(s.ctx, room, submission)
	switch {
	case sdk.Temporary(err) && s.cmd.Flag("key") != nil:
		return mayBeStored(err, "message", submission.Key)
	case err != nil:
		return s.unchanged(err)
	}
	return s.reportReceipt(&receipt, &submission, done)
}

// unchanged makes a success of a request for what is already so.
func (s *session) unchanged(err error) error {
	if spec.CodeOf(err) != spec.NoChange {
		return err
	}
	return s.report(change{}, "Nothing to do: %v", err)
}

// change is the result of a command that has no other.
type change struct {
	Changed bool `json:"changed"`
}

// confirm reports the outcome of a call that answers with nothing.
func (s *session) confirm(err error, done string) error {
	if err != nil {
		return s.unchanged(err)
	}
	return s.report(change{true}, "%s", done)
}

func (s *session) reportReceipt(receipt *spec.Receipt, sent *spec.Submission, done string) error {
	result := struct {
		EventID spec.EventID    `json:"event_id"`
		RoomID  spec.RoomID     `json:"room_id"`
		Seq     int64           `json:"seq"`
		State   spec.Acceptance `json:"state"`
		Key     string          `json:"key"`
		Receipt *spec.Receipt   `json:"receipt,omitzero"`
	}{receipt.EventID, receipt.RoomID, receipt.Seq, receipt.State, sent.Key, nil}
	if s.has("receipt") {
		result.Receipt = receipt
	}
	if s.json {
		s.printJSON(&result)
	} else {
		s.printf("%s", s.outcome(receipt, sent, done))
	}
	return nil
}

// outcome says in a line what became of a submission.
func (s *session) outcome(receipt *spec.Receipt, sent *spec.Submission, done string) string {
	switch {
	case receipt.State == spec.Forwarding:
		return "Queued until the room's owner can be reached. 'parley outbox' shows what is waiting."
	case receipt.State == spec.RemoteAccepted:
		return fmt.Sprintf("%s %s, accepted by %s", done, receipt.EventID, spec.DomainOf(receipt.EventID))
	case sent.Type == spec.MemberInvite && foreign(s, sent.Subject):
		home := spec.DomainOf(sent.Subject)
		return fmt.Sprintf("Invited a guest from %s, with you as sponsor.%s They see no messages until they accept: parley room join %s",
			home, when(s.asksReproof(home), " If they have no passkey here yet, get them one with 'parley room reproof-link'."), receipt.RoomID)
	}
	return done + " " + string(receipt.EventID)
}
