package sdk

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

// hasSecretAgenda reports whether a new meeting's agenda must be kept out of the request that creates it.
func hasSecretAgenda(asked *spec.NewMeeting) bool {
	return cmp.Or(asked.Class, spec.Managed) != spec.Managed && len(asked.Agenda) > 0
}

// createThenWriteAgenda takes two steps, since a room has no keys before it exists. A repeat with the same key finishes them.
func (c *Client) createThenWriteAgenda(ctx context.Context, asked spec.NewMeeting) (spec.Room, error) {
	agenda := spec.AgendaContent{Agenda: asked.Agenda}
	if err := agenda.Check(); err != nil {
		return spec.Room{}, err
	} else if c.keys == nil {
		return spec.Room{}, errNoKeys
	}
	asked.Agenda = nil
	room, err := Call(ctx, c, spec.CreateMeeting, &spec.WithBody[spec.NewMeeting]{Body: asked})
	if err != nil {
		return spec.Room{}, err
	}
	writing := NewSubmission(spec.MeetingAgenda, spec.Refs{}, &agenda)
	writing.Key = asked.Key
	_, err = c.Submit(ctx, room.RoomID, writing)
	return room, err
}

// checkNoAgenda keeps an agenda from leaving for an encrypted meeting in its schedule, which is in clear.
func checkNoAgenda(submission spec.Submission) error {
	var content spec.AgendaContent
	if submission.Type == spec.MeetingSchedule && (json.Unmarshal(submission.Payload(), &content) != nil || len(content.Agenda) > 0) {
		return spec.ErrAgendaInClear
	}
	return nil
}
