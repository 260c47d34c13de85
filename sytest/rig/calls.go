package rig

import (
	"sync"
	"testing"

	"parley/clients/sdk"
	"parley/spec"
)

// MustCall is [sdk.Call].
func MustCall[In, Out any](t testing.TB, c *sdk.Client, endpoint spec.Endpoint[In, Out], in *In) Out {
	t.Helper()
	out, err := sdk.Call(t.Context(), c, endpoint, in)
	if err != nil {
		t.Fatalf("%s: %v", endpoint.ID, err)
	}
	return out
}

// MustSubmit is [sdk.Client.Submit].
func MustSubmit(t testing.TB, c *sdk.Client, room spec.RoomID, submission spec.Submission) spec.Receipt {
	t.Helper()
	return MustCall(t, c, spec.Submit, &spec.ToRoom[spec.Submission]{Room: room, Body: submission})
}

// MustCreateRoom returns a new private room that has these people in it.
func MustCreateRoom(t testing.TB, name string, owner *sdk.Client, members ...*sdk.Client) spec.RoomID {
	t.Helper()
	room := MustCall(t, owner, spec.CreateRoom, &spec.WithBody[spec.NewRoom]{Body: spec.NewRoom{Key: sdk.NewKey(), Name: name}}).RoomID
	for _, member := range members {
		MustSubmit(t, owner, room, sdk.NewSubmission(spec.MemberAdd, spec.Refs{Subject: member.Identity().Person}, nil))
	}
	return room
}

// MustHistory returns all of a room that a person may see, oldest first.
func MustHistory(t testing.TB, c *sdk.Client, room spec.RoomID) (events []spec.Event) {
	t.Helper()
	for event, err := range c.History(t.Context(), spec.HistoryQuery{Room: room}) {
		must(t, err)
		events = append(events, *event)
	}
	return events
}

// Messages returns the text of each message among events.
func Messages(events []spec.Event) (texts []string) {
	for _, event := range events {
		if event.Type == spec.Message {
			texts = append(texts, event.Body())
		}
	}
	return texts
}

// Race makes all the attempts at once, and returns what came of each.
func Race(attempts ...func() error) []error {
	outcomes := make([]error, len(attempts))
	var running sync.WaitGroup
	for i, attempt := range attempts {
		running.Go(func() { outcomes[i] = attempt() })
	}
	running.Wait()
	return outcomes
}
