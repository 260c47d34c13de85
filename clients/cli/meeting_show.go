package cli

import (
	"fmt"

	"parley/spec"
)

func showMeeting(s *session, room spec.RoomID) error {
	m, err := s.meeting(room)
	if err != nil {
		return err
	}
	floor := string(m.Floor.Mode)
	if m.Floor.Holder != nil {
		floor += ", held by " + cellText(*m.Floor.Holder)
	}
	err = s.describe(m,
		row{"Meeting", m.Name + classMarks[spec.ClassOf(room)] + when(m.Ended, " (ended)")}, row{"ID", m.RoomID}, row{"Start", m.Start}, row{"End", m.End}, row{"Chair", m.Chair},
		row{"Link", m.Link}, row{"Floor", floor}, row{"Hands", join(m.Floor.Hands)}, row{"Lobby", join(m.Lobby)}, row{"Shown from", m.Since})
	if err != nil || s.json {
		return err
	}
	for i, item := range m.Agenda {
		s.printParagraph(fmt.Sprintf("Item %d%s: ", i+1, when(i+1 == m.Item, " (now)")), item)
	}
	for _, round := range m.Rounds {
		s.printParagraph(fmt.Sprintf("Round %d (%s%s): ", round.EventID.Seq(), when(round.Open, "open, "), count(round.Count, "contribution")), round.Prompt)
		for _, contribution := range round.Contributions {
			s.printParagraph("  "+senderLabel(contribution.Sender)+": ", contribution.Body)
		}
	}
	for _, vote := range m.Votes {
		s.printParagraph(fmt.Sprintf("Vote %d%s: ", vote.EventID.Seq(), when(vote.Open, " (open)")), vote.Question)
		for i, option := range vote.Options {
			s.printParagraph(fmt.Sprintf("  %d. %s: ", i+1, option.Text), count(len(option.Voters), "vote")+when(len(option.Voters) > 0, ", from ")+join(option.Voters))
		}
	}
	for _, decision := range m.Decisions {
		s.printParagraph("Decision: ", decision.Body)
	}
	for _, action := range m.ActionItems {
		heading := "Action"
		if action.Assignee != nil {
			heading += " for " + cellText(*action.Assignee)
		}
		s.printParagraph(heading+when(action.Due != "", ", due "+action.Due)+": ", action.Body)
	}
	return nil
}
