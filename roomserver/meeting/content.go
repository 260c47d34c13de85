package meeting

import (
	"cmp"
	"time"

	"parley/spec"
)

func checkSchedule(schedule *spec.Schedule) error {
	if schedule.Start.IsZero() || !schedule.End.After(schedule.Start) {
		return spec.Errorf(spec.InvalidRequest, "a meeting needs a start, and an end after it")
	}
	return spec.CheckLines("agenda", schedule.Agenda)
}

func checkVote(vote *spec.VoteContent) error {
	return cmp.Or(spec.CheckLines("question", []string{vote.Question}), spec.CheckLines("options", vote.Options))
}

func checkNote(note *spec.TextContent) error {
	if len(note.Body) > spec.MaxNoteBytes {
		return spec.Errorf(spec.TooLarge, "the text is %d bytes; the minutes take %d", len(note.Body), spec.MaxNoteBytes)
	}
	return spec.CheckBody(note.Body)
}

func checkActionItem(item *spec.ActionItemContent) error {
	if _, err := time.Parse(time.DateOnly, item.Due); item.Due != "" && err != nil {
		return spec.Errorf(spec.InvalidRequest, "due must be a date such as 2031-12-31")
	}
	return checkNote(&spec.TextContent{Body: item.Body})
}
