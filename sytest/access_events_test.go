package sytest_test

import "parley/spec"

// accessEvent is a row for the submit route, and for sends on the socket.
type accessEvent struct {
	rule    accessRule
	meeting bool
	prepare func(*accessScene, spec.EventType) spec.Submission
}

func eventWith(content any) func(*accessScene, spec.EventType) spec.Submission {
	return func(s *accessScene, t spec.EventType) spec.Submission { return s.plain(t, content) }
}

// eventOnMessage targets the owner's message, after an earlier event on it, if any.
func eventOnMessage(earlier spec.EventType, content any) func(*accessScene, spec.EventType) spec.Submission {
	return func(s *accessScene, t spec.EventType) spec.Submission {
		if earlier != "" {
			s.do(s.on(earlier, s.message, content))
		}
		return s.on(t, s.message, content)
	}
}

// eventAboutGuest has the guest as its subject, after an earlier event about them, if any.
func eventAboutGuest(earlier spec.EventType, content any) func(*accessScene, spec.EventType) spec.Submission {
	return func(s *accessScene, t spec.EventType) spec.Submission {
		if earlier != "" {
			s.do(s.about(earlier, s.guest, nil))
		}
		return s.about(t, s.guest, content)
	}
}

// eventWithin targets a round or a vote that it opens.
func eventWithin(opening spec.EventType, openingContent, content any) func(*accessScene, spec.EventType) spec.Submission {
	return func(s *accessScene, t spec.EventType) spec.Submission {
		return s.on(t, s.do(s.plain(opening, openingContent)), content)
	}
}

var (
	someText  = spec.TextContent{Body: "some text"}
	someEmoji = spec.ReactionContent{Emoji: "👍"}
	someVote  = spec.VoteContent{Question: "Which?", Options: []string{"This", "That"}}
	chaired   = spec.FloorContent{Mode: spec.FloorChaired}
)

var accessEvents = map[spec.EventType]accessEvent{
	spec.Message:        {forMembers, false, eventWith(someText)},
	spec.MessageEdit:    {forModerators, false, eventOnMessage("", someText)},
	spec.MessageDelete:  {forModerators, false, eventOnMessage("", nil)},
	spec.MessagePin:     {forMembers, false, eventOnMessage("", nil)},
	spec.MessageUnpin:   {forMembers, false, eventOnMessage(spec.MessagePin, nil)},
	spec.ReactionAdd:    {forMembers, false, eventOnMessage("", someEmoji)},
	spec.ReactionRemove: {forMembers, false, eventOnMessage(spec.ReactionAdd, someEmoji)},

	spec.AgentNotice: {forNoSubmitter, false, eventAboutGuest("", spec.NoticeContent{})},
	spec.RoomCreate:  {forNoSubmitter, false, eventWith(nil)},
	spec.RoomUpdate:  {forModerators, false, eventWith(spec.RoomChange{Topic: new("A topic")})},
	spec.RoomArchive: {forModerators, false, eventWith(nil)},
	spec.RoomUnarchive: {forModerators, false, func(s *accessScene, t spec.EventType) spec.Submission {
		s.do(s.plain(spec.RoomArchive, nil))
		return s.plain(t, nil)
	}},
	spec.RoomDelete: {forModerators, false, eventWith(nil)},

	spec.MemberJoin: {forMembers, false, func(s *accessScene, t spec.EventType) spec.Submission {
		s.do(s.about(spec.MemberInvite, s.guest, nil))
		s.allowed = s.guest
		return s.plain(t, nil)
	}},
	spec.MemberLeave: {forMembers, false, func(s *accessScene, t spec.EventType) spec.Submission {
		s.allowed = s.member
		return s.plain(t, nil)
	}},
	spec.MemberKnock:  {forNoSubmitter, true, eventWith(nil)},
	spec.MemberInvite: {forMembers, false, eventAboutGuest("", nil)},
	spec.MemberAdd:    {forMembers, false, eventAboutGuest("", nil)},
	spec.MemberRemove: {forModerators, false, eventAboutGuest(spec.MemberAdd, nil)},
	spec.MemberBan:    {forModerators, false, eventAboutGuest(spec.MemberAdd, nil)},
	spec.MemberUnban:  {forModerators, false, eventAboutGuest(spec.MemberBan, nil)},
	spec.MemberRole:   {forModerators, false, eventAboutGuest(spec.MemberAdd, spec.RoleContent{Role: spec.RoleModerator})},

	spec.MeetingSchedule:   {forModerators, true, func(s *accessScene, t spec.EventType) spec.Submission { return s.plain(t, s.schedule()) }},
	spec.MeetingAgenda:     {forModerators, true, eventWith(spec.AgendaContent{Agenda: []string{"An item"}})},
	spec.MeetingChair:      {forModerators, true, eventAboutGuest(spec.MemberAdd, nil)},
	spec.MeetingAdvance:    {forModerators, true, eventWith(spec.AdvanceContent{Item: 1})},
	spec.MeetingDecision:   {forModerators, true, eventWith(someText)},
	spec.MeetingActionItem: {forModerators, true, eventWith(spec.ActionItemContent{Body: "Do it"})},
	spec.FloorSetMode:      {forModerators, true, eventWith(chaired)},
	spec.FloorRequest: {forMembers, true, func(s *accessScene, t spec.EventType) spec.Submission {
		s.do(s.plain(spec.FloorSetMode, chaired))
		s.allowed = s.member
		return s.plain(t, nil)
	}},
	spec.FloorRelease: {forMembers, true, func(s *accessScene, t spec.EventType) spec.Submission {
		s.do(s.plain(spec.FloorSetMode, chaired))
		s.do(s.about(spec.FloorGrant, s.member, nil))
		s.allowed = s.member
		return s.plain(t, nil)
	}},
	spec.FloorGrant: {forModerators, true, func(s *accessScene, t spec.EventType) spec.Submission {
		s.do(s.plain(spec.FloorSetMode, chaired))
		return s.about(t, s.member, nil)
	}},
	spec.RoundOpen:         {forModerators, true, eventWith(someText)},
	spec.RoundContribution: {forMembers, true, eventWithin(spec.RoundOpen, someText, someText)},
	spec.RoundClose:        {forModerators, true, eventWithin(spec.RoundOpen, someText, nil)},
	spec.VoteOpen:          {forModerators, true, eventWith(someVote)},
	spec.VoteCast:          {forMembers, true, eventWithin(spec.VoteOpen, someVote, spec.BallotContent{Option: 1})},
	spec.VoteClose:         {forModerators, true, eventWithin(spec.VoteOpen, someVote, nil)},
}
