package meeting

import (
	"context"
	"fmt"
	"strings"

	ics "github.com/arran4/golang-ical"

	"parley/internal/identity"
	"parley/spec"
)

// Calendar returns the meeting as an iCalendar file (RFC 5545). After a
// rescheduling, importing it again updates the same entry.
func (s *Service) Calendar(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (spec.Document, error) {
	r, err := s.read(ctx, caller, in.Room)
	if err != nil {
		return spec.Document{}, err
	}
	if in.Room.Encrypted() { // The file is for someone else's calendar service.
		r.Agenda = nil
	}
	var description strings.Builder
	for i, item := range r.Agenda {
		fmt.Fprintf(&description, "%d. %s\n", i+1, item)
	}
	fmt.Fprintf(&description, "Chair: %s (@%s)\nJoin: %s", r.Chair.Name, r.Chair.Handle, r.Link)

	calendar := ics.NewCalendar()
	calendar.SetProductId("-//Parley//Meetings//EN")
	event := calendar.AddEvent(strings.Replace(string(r.RoomID), ":", "@", 1))
	event.SetSequence(r.revision - 1)
	event.SetDtStampTime(r.stamp)
	event.SetStartAt(r.Start)
	event.SetEndAt(r.End)
	event.SetSummary(r.Name)
	event.SetDescription(description.String())
	event.SetLocation(r.Link)
	event.SetURL(r.Link)
	return spec.Document{Filename: r.filename(".ics"), MediaType: "text/calendar", Text: calendar.Serialize(ics.WithNewLineWindows)}, nil
}
