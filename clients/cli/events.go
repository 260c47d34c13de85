package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

// view says how events are shown to people.
type view struct {
	manyRooms bool // each names its room
	folded    bool // what a message already shows of later events is not shown again
}

var annotating = []spec.EventType{
	spec.MessageEdit, spec.MessageDelete, spec.MessagePin, spec.MessageUnpin, spec.ReactionAdd, spec.ReactionRemove,
}

// verbs say what an event's sender did. An event without one is shown by its type.
var verbs = map[spec.EventType]string{
	spec.MessageEdit: "edited", spec.MessageDelete: "deleted", spec.MessagePin: "pinned", spec.MessageUnpin: "unpinned",
	spec.ReactionAdd: "reacted to", spec.ReactionRemove: "took back a reaction to",
	spec.RoomCreate: "created the room", spec.RoomUpdate: "changed the room", spec.RoomDelete: "deleted the room",
	spec.RoomArchive: "archived the room", spec.RoomUnarchive: "reopened the room",
	spec.MemberJoin: "joined", spec.MemberLeave: "left", spec.MemberKnock: "is in the lobby", spec.MemberInvite: "invited",
	spec.MemberAdd: "added", spec.MemberRemove: "removed", spec.MemberBan: "banned", spec.MemberUnban: "unbanned",
	spec.MemberRole: "changed the role of", spec.MeetingSchedule: "scheduled the meeting", spec.MeetingChair: "passed the chair to",
	spec.MeetingAgenda: "gave the agenda", spec.MeetingAdvance: "moved the agenda on",
	spec.MeetingDecision: "recorded a decision", spec.MeetingActionItem: "recorded an action item",
	spec.FloorSetMode: "set the floor", spec.FloorRequest: "asked for the floor", spec.FloorRelease: "gave up the floor", spec.FloorGrant: "gave the floor to",
	spec.RoundOpen: "opened a round", spec.RoundContribution: "contributed to round", spec.RoundClose: "closed round",
	spec.VoteOpen: "opened a vote", spec.VoteCast: "voted in", spec.VoteClose: "closed vote",
	spec.SealedCommit: "changed the room's keys", spec.SealedAgents: "set the rule for agents",
	spec.TaskFactEvent: "reports on task", spec.AskFact: "reports on", spec.AskCancel: "asked to cancel",
	spec.AgentNotice: "reports on", spec.GuestKey: "uses a new key", spec.RoomQuarantine: "changed which events are in quarantine",
	spec.TransferPropose: "proposed a transfer", spec.TransferAbort: "called a transfer off", spec.TransferCommit: "moved the room",
	spec.RoomHeir: "recorded the room's heir", spec.RoomRecover: "recovered the room", spec.RoomSucceed: "continued an earlier room",
}

// prepositions go between a verb and its subject.
var prepositions = map[spec.EventType]string{
	spec.MeetingActionItem: " for", spec.TransferCommit: ", now run by", spec.RoomRecover: ", now run by",
}

// eventJSON is an event with its sender and text where a script looks for them.
type eventJSON struct {
	*spec.Event
	Sender   string            `json:"sender"`
	Body     string            `json:"body,omitzero"`
	Files    []spec.Attachment `json:"files,omitempty"`
	Actor    *spec.Sender      `json:"actor"`
	Revealed []eventJSON       `json:"revealed,omitempty"`
}

func toJSON(event spec.Event) eventJSON {
	out := eventJSON{Event: &event, Sender: cmp.Or(event.Sender.Handle, string(event.Sender.Kind)+":"+event.Sender.Name), Body: event.Body(), Actor: &event.Sender}
	switch spec.Contents[event.Type].(type) {
	case spec.TextContent, spec.MessageContent:
		out.Files, event.Content = spec.FilesOf(event.Content), nil
	}
	for i := range out.Files {
		out.Files[i].Key = ""
	}
	for _, revealed := range event.Revealed {
		out.Revealed = append(out.Revealed, toJSON(revealed))
	}
	return out
}

func (s *session) printEvent(event *spec.Event, v view) {
	if s.json {
		s.printJSON(new(toJSON(*event)))
		return
	}
	onlyRenews := event.Type == spec.SealedCommit && event.Unreadable == "" && keyChangeText(event) == ""
	toldByFacts := event.Type == spec.TaskKey || event.Type.InCustody()
	if onlyRenews || toldByFacts || v.folded && slices.Contains(annotating, event.Type) {
		return
	}
	if event.Type == spec.RoomUpdate {
		delete(s.titles, event.RoomID)
	}
	heading := fmt.Sprintf("%d  %s  %s", event.Seq, cellText(event.Time), doerOf(event))
	if v.manyRooms {
		heading += " in " + s.titleOf(event.RoomID)
	}
	if notes := notesOn(event); len(notes) > 0 {
		heading += " [" + strings.Join(notes, ", ") + "]"
	}
	if event.Type != spec.Message {
		heading += " " + deedOf(event)
	}
	text := textOf(event)
	s.printParagraph(heading+when(text != "", ": "), text)
	if !v.folded {
		for i := range event.Revealed {
			s.printEvent(&event.Revealed[i], v)
		}
	}
}

// textOf returns an event's text or, for one that has none, its fields.
func textOf(event *spec.Event) string {
	if event.Type == spec.SealedCommit {
		return keyChangeText(event)
	}
	if event.Type == spec.TaskFactEvent {
		return taskFactText(event)
	}
	if text := strings.TrimPrefix(event.Body()+filesText(event), when(event.Body() == "", "\n")); text != "" || event.Type == spec.RoomCreate {
		return text
	}
	var fields map[string]any
	_ = json.Unmarshal(event.Content, &fields) // A deleted event has no content.
	switch spec.Contents[event.Type].(type) {
	case spec.NoticeContent, spec.AskFactContent, spec.OwnershipContent:
		sentence, _ := fields["text"].(string)
		return sentence
	case spec.Schedule:
		var schedule spec.Schedule
		if json.Unmarshal(event.Content, &schedule) == nil {
			return cellText(schedule.Start) + " to " + cellText(schedule.End) + when(len(schedule.Agenda) > 0, "; agenda: "+join(schedule.Agenda))
		}
	case spec.AgendaContent:
		var content spec.AgendaContent
		if json.Unmarshal(event.Content, &content) == nil {
			return join(content.Agenda)
		}
	case spec.GuestKeyContent:
		return fmt.Sprintf("%v (%v)", fields["fingerprint"], fields["harness_kind"])
	}
	return joinPairs(fields)
}

// doerOf names, in place of a workload, the domain or guest that an event of a shared room comes from.
func doerOf(event *spec.Event) string {
	if _, ownership := spec.Contents[event.Type].(spec.OwnershipContent); ownership && event.Sender.Handle == "" {
		return spec.DomainOf(event.EventID)
	}
	if event.Type == spec.GuestKey && event.SubjectProfile != nil {
		return cellText(*event.SubjectProfile)
	}
	if event.Sender.Kind == spec.ActorWorkload && event.Sender.Name == "partner" && event.Subject != "" {
		return spec.DomainOf(event.Subject)
	}
	byHost := event.Sender.Kind == spec.ActorWorkload && (event.Sender.Name == "guests" || event.Sender.Name == "federation")
	if byHost || event.Type == spec.AskFact || event.Type == spec.TaskFactEvent {
		return spec.DomainOf(event.EventID)
	}
	return senderLabel(event.Sender)
}

func senderLabel(sender spec.Sender) string {
	if sender.Kind == spec.ActorExternal {
		return sender.Label()
	}
	if sender.Handle == "" {
		return fmt.Sprintf("%s %s", sender.Kind, sender.Name)
	}
	if sender.Owner != nil {
		return "@" + sender.Handle + " [agent]"
	}
	return label(sender.Handle, sender.Name)
}

func deedOf(event *spec.Event) string {
	deed := cmp.Or(verbs[event.Type], string(event.Type))
	if subject := event.SubjectProfile; subject != nil && event.Type != spec.GuestKey {
		deed += prepositions[event.Type] + " " + cellText(*subject)
	}
	if event.Target != "" {
		deed += fmt.Sprint(" ", event.Target.Seq())
	}
	return deed
}

func notesOn(event *spec.Event) []string {
	notes := []string{
		when(event.Sender.Via != "", "via "+event.Sender.Via),
		when(event.Thread != "", fmt.Sprint("in thread ", event.Thread.Seq())),
		when(event.ReplyTo != "", fmt.Sprint("answers ", event.ReplyTo.Seq())),
		when(event.Deleted, "deleted"),
		when(event.Quarantined, "in quarantine: its device may have been compromised"),
		spec.Unreadables[event.Unreadable],
		when(event.Withheld, "hidden until the round closes"),
		when(!event.EditedAt.IsZero() && !event.Deleted, "edited"),
		when(event.Pinned, "pinned"),
		when(event.Replies > 0, fmt.Sprint(event.Replies, " in its thread")),
	}
	for _, reaction := range event.Reactions {
		notes = append(notes, fmt.Sprint(reaction.Emoji, " ", len(reaction.People)))
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}
