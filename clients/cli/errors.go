package cli

import (
	"errors"
	"fmt"

	"parley/clients/sdk"
	"parley/spec"
)

type usageError struct{ error }

// Usagef returns an error that exits as wrong usage.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// advisedError has a next step of its own, where the one for its code would mislead.
type advisedError struct {
	error
	next string
}

func (e advisedError) Unwrap() error { return e.error }

const signInAgain = "Sign in with 'parley login URL', or choose another profile with --profile."

var nextSteps = map[spec.Code]string{
	spec.Revoked:             signInAgain,
	spec.Unauthenticated:     signInAgain,
	spec.InvalidProof:        "Run 'parley doctor' to find the cause.",
	spec.Forbidden:           "Ask an owner of the room, or an administrator.",
	spec.NotFound:            "Check the name or ID. What you may not see looks as if it did not exist.",
	spec.InvalidCursor:       "Start again with --since beginning or --since now.",
	spec.IdempotencyConflict: "Use a new --key for a new message.",
	spec.RoomArchived:        "'parley room show' says where it stands.",
	spec.RoomQuarantined:     "Tell your administrator, who sees the evidence with 'parley peer incidents'.",
	spec.RoomFrozen:          "Try again shortly.",
	spec.UnknownPeer:         "An administrator links domains with 'parley peer add'.",
	spec.OutOfTurn:           "Ask for the floor with 'parley meeting floor request'.",
	spec.OutcomeUnknown:      "'parley effect show CALL' says where it stands.",
	spec.Expired:             "Run the command again.",
	spec.RateLimited:         "Wait a little, then try again.",
	spec.Unavailable:         "Try again shortly.",
	spec.AuditHold:           "Talking goes on meanwhile, and a hold can still be placed.",
	spec.Internal:            "Tell the server's operator.",
	spec.UnsupportedVersion:  "Install the release of parley that the server runs.",
}

func nextStep(err error) string {
	if advised, ok := errors.AsType[advisedError](err); ok {
		return advised.next
	}
	refusal, refused := errors.AsType[*spec.Error](err)
	switch {
	case refused && refusal.Code == spec.ApprovalPending:
		return "Approve it with your passkey, then run the command again:\n" + refusal.ApprovalURL
	case refused:
		return nextSteps[refusal.Code]
	case errors.Is(err, sdk.ErrNoProfile):
		return signInAgain
	case errors.Is(err, sdk.ErrUnreachable):
		return "Check that the server is running, and that this machine can reach it."
	case errors.Is(err, sdk.ErrUnverified):
		return "Do not rely on what the server said, and tell its operator."
	}
	return ""
}

// mayBeStored says how to repeat a send whose outcome is unknown.
func mayBeStored(err error, what, key string) error {
	return fmt.Errorf("%w\nThe %s may have been stored. To send it exactly once, repeat with --key %s", err, what, key)
}
