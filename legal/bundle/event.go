package bundle

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

var notInAddress = spec.Pattern(`[^A-Za-z0-9-]+`)

// event is an entry as people read it, and a line of the JSON Lines format.
type event struct {
	EventID    spec.EventID     `json:"event_id"`
	RoomID     spec.RoomID      `json:"room_id"`
	Seq        int64            `json:"seq"`
	Time       string           `json:"time"`
	Type       spec.EventType   `json:"type"`
	Sender     Person           `json:"sender"`
	AgentOf    Person           `json:"agent_of,omitzero"`
	Subject    Person           `json:"subject,omitzero"`
	Thread     spec.EventID     `json:"thread,omitzero"`
	ReplyTo    spec.EventID     `json:"reply_to,omitzero"`
	Target     spec.EventID     `json:"target,omitzero"`
	Body       string           `json:"body,omitzero"`
	Content    jsontext.Value   `json:"content,omitzero"` // unless it is only a body
	Provenance *spec.Provenance `json:"provenance,omitzero"`
	Deleted    bool             `json:"deleted,omitzero"`
	Omitted    Reason           `json:"omitted,omitzero"`
	Files      []Attachment     `json:"files,omitempty"`
}

func (p *page) eventOf(d *Document, entry *Entry) event {
	envelope, actor := entry.Parsed, entry.Parsed.Actor
	person := func(id spec.PersonID) Person { return cmp.Or(d.People[id], Person{Address: string(id)}) }
	e := event{
		EventID: entry.ID, RoomID: d.Room, Seq: entry.Seq, Time: p.scope.Zone.At(envelope.TimeMS).Format(timeLayout), Type: envelope.Type,
		Sender: person(actor.Author()), Subject: person(envelope.Subject), Thread: envelope.Thread, ReplyTo: envelope.ReplyTo, Target: envelope.Target,
		Provenance: envelope.Provenance, Deleted: entry.Deleted, Omitted: entry.Omitted,
	}
	switch {
	case actor.Agent != "":
		e.AgentOf = person(actor.Person)
	case actor.Kind == spec.ActorExternal: // Formats tell people apart by address.
		local := string(actor.Kind) + "+" + notInAddress().ReplaceAllString(actor.Peer, "_")
		e.Sender = Person{Address: local + "@" + envelope.Domain, Name: spec.Sender{Kind: actor.Kind, Name: actor.Peer}.Label()}
	case actor.Person == "": // No handle has a plus, so nobody can pass for a service.
		e.Sender = Person{Address: string(actor.Kind) + "+@" + envelope.Domain, Name: actor.Workload}
	}
	if content := entry.Content(); content != nil {
		var text spec.TextContent
		if json.Unmarshal(content, &text, json.RejectUnknownMembers(true)) != nil {
			if text.Body, e.Content = spec.BodyOf(content), content; !e.Content.IsValid() {
				e.Content = spec.MustEncode(content) // as base64
			}
		}
		if e.Body = text.Body; e.Type == spec.TaskFactEvent {
			e.Body = describeFact(content)
		} else if e.Type.InCustody() {
			e.Body = taskText(content)
		}
	}
	e.Files = entry.files
	for _, file := range e.Files {
		if file.Omitted != "" {
			p.omit(Omission{spec.Interval{From: entry.Seq, Until: entry.Seq}, file.Omitted, "File " + file.Name})
		}
		if file.Path != "" {
			p.Files = append(p.Files, file)
		}
	}
	return e
}

var verbs = map[spec.EventType]string{
	spec.Message: "wrote", spec.MessageEdit: "edited", spec.MessageDelete: "deleted", spec.MessagePin: "pinned", spec.MessageUnpin: "unpinned",
	spec.ReactionAdd: "reacted to", spec.ReactionRemove: "took back a reaction to",
	spec.RoomCreate: "created the room", spec.RoomUpdate: "changed the room", spec.RoomArchive: "archived the room",
	spec.RoomUnarchive: "reopened the room", spec.RoomDelete: "deleted the room",
	spec.MemberJoin: "joined", spec.MemberLeave: "left", spec.MemberKnock: "entered the lobby", spec.MemberInvite: "invited", spec.MemberAdd: "added",
	spec.MemberRemove: "removed", spec.MemberBan: "banned", spec.MemberUnban: "lifted the ban on", spec.MemberRole: "changed the role of",
	spec.TaskAssign: "assigned a task", spec.TaskKey: "sent the key of a task", spec.TaskFactEvent: "recorded a fact about the task",
	spec.TaskAccept: "accepted the task", spec.TaskDecline: "declined the task", spec.TaskHold: "had no grant for the task",
	spec.TaskCustody: "took custody of the task", spec.TaskStart: "started the task", spec.TaskProgress: "reported progress on the task",
	spec.TaskAsk: "asked about the task", spec.TaskReply: "replied about the task", spec.TaskHandOff: "handed off the task",
	spec.TaskEffect: "reported an effect of the task", spec.TaskComplete: "completed the task", spec.TaskFail: "gave up an attempt at the task",
	spec.TaskCancel: "asked to cancel the task", spec.TaskResolve: "resolved the task", spec.TaskPartition: "decided a conflict of the task",
}

// action says what the sender did. It holds no text that a user chose.
func (e *event) action() string {
	words := []string{cmp.Or(verbs[e.Type], string(e.Type))}
	for _, part := range [][2]string{
		{" ", e.Subject.Address}, {" ", string(e.Target)}, {" in the thread of ", string(e.Thread)},
		{" in reply to ", string(e.ReplyTo)}, {", as an agent of ", e.AgentOf.Address},
	} {
		if part[1] != "" {
			words = append(words, part[:]...)
		}
	}
	return strings.Join(words, "")
}

// note says what became of the content, if anything did.
func (e *event) note() string {
	switch {
	case e.Omitted != "":
		return "Not exported. " + explanations[e.Omitted]
	case e.Deleted:
		return "Deleted or expired for members, and preserved by a hold."
	}
	return ""
}

// text is the body, or else the content as JSON.
func (e *event) text() string { return cmp.Or(e.Body, string(e.Content)) }

func (f *Attachment) describe() string {
	if f.Path == "" {
		return "not exported. " + explanations[f.Omitted]
	}
	return fmt.Sprintf("%d bytes, %s", f.Size, f.Path)
}

// describeFact returns a line of a task's timeline, or nothing if the content is no fact.
func describeFact(content []byte) string {
	var fact spec.TaskFact
	if json.Unmarshal(content, &fact) != nil {
		return ""
	}
	line := fmt.Sprintf("Task %s for %s: %s, asserted by %s.", fact.TaskID, fact.Recipient, fact.State, cmp.Or(string(fact.By), fact.Domain))
	if fact.Reason != "" {
		line += " " + fact.Reason
	}
	return line
}

// taskText shows all of a task's text, where a body alone would hide its data.
func taskText(content []byte) string {
	var text spec.TaskText
	if json.Unmarshal(content, &text) != nil || text.Data == nil {
		return text.Body
	}
	return strings.TrimLeft(text.Body+"\n\n"+string(text.Data), "\n")
}
