package foreground

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/ipc"
	"parley/supervisor/queue"
)

const maxNameRunes = 400 // of a room or event, as a program gives it

func (in messageInput) check() error {
	if in.Room == "" {
		return spec.Errorf(spec.InvalidRequest, "room is empty")
	}
	if in.Thread != "" && in.Thread.Seq() < 1 {
		return spec.Errorf(spec.InvalidRequest, "thread is not an event ID")
	}
	if in.Subagent != "" {
		if err := spec.CheckHandle(in.Subagent); err != nil {
			return fmt.Errorf("subagent: %w", err)
		}
	}
	return cmp.Or(spec.CheckLine("room", in.Room, maxNameRunes), spec.CheckLine("thread", string(in.Thread), maxNameRunes), spec.CheckBody(in.Body))
}

type sendResult struct {
	State string       `json:"state"`
	Event spec.EventID `json:"event_id,omitzero"`
	Draft string       `json:"draft_id,omitzero"`
	Next  string       `json:"next,omitzero"`
}

func (s *session) send(ctx context.Context, in messageInput) (string, error) {
	if err := in.check(); err != nil {
		return "", err
	}
	room, err := s.findRoom(ctx, in.Room)
	if err != nil {
		return "", err
	}
	return s.submit(ctx, room, in, sdk.Message(in.Body))
}

func (s *session) submit(ctx context.Context, room spec.RoomID, in messageInput, submission spec.Submission) (string, error) {
	submission.Thread = in.Thread
	submission.Provenance = s.provenanceIn(room, in.Subagent)
	message := queue.Outgoing{Agent: s.agent.Name, Room: room, Submission: submission}

	if err := s.spend(in.Subagent); err != nil {
		return "", err
	}
	if err := s.server.queue.PutOutgoing(ctx, s.agent.ID, message); err != nil {
		s.refund(in.Subagent)
		return "", err
	}
	receipt, err := s.client.Submit(ctx, room, submission)
	if undecided(ctx, err) {
		select {
		case s.server.unconfirmed <- message:
		default: // It is on the disk for the next start.
		}
		return render(sendResult{State: "queued", Next: "The server has not confirmed it. The supervisor will send it exactly once; do not send it again."})
	}
	s.server.settle(ctx, message)
	if err != nil {
		s.refund(in.Subagent)
		return "", s.withRemedy(err, room, submission.Provenance)
	}
	result := sendResult{State: string(receipt.State), Event: receipt.EventID}
	if receipt.State == spec.Forwarding {
		result.Next = "The partner that owns the room cannot be reached. The server will deliver it exactly once; do not send it again."
	}
	return render(result)
}

func (s *session) provenanceIn(room spec.RoomID, subagent string) *spec.Provenance {
	return &spec.Provenance{
		Assurance: spec.Launched, Subagent: subagent,
		Sources: slices.DeleteFunc(s.roomsRead(), func(read spec.RoomID) bool { return read == room }),
	}
}

// undecided reports whether the server may or may not have stored a message.
func undecided(ctx context.Context, err error) bool {
	return err != nil && spec.CodeOf(err) != spec.RateLimited && (sdk.Temporary(err) || spec.CodeOf(err) == "" && ctx.Err() != nil)
}

// withRemedy adds the command that mends a grant. It names rooms by ID, since a
// name is others' text and this is for pasting into a shell.
func (s *session) withRemedy(refusal error, room spec.RoomID, provenance *spec.Provenance) error {
	var flags string
	if strings.Contains(refusal.Error(), string(spec.GrantSpeak)) {
		flags = fmt.Sprintf("--room %s --speak", room)
	}
	for _, source := range provenance.Sources {
		if strings.Contains(refusal.Error(), string(source)) {
			flags = fmt.Sprintf("--room %s --sink %s", source, room)
		}
	}
	if spec.CodeOf(refusal) != spec.Forbidden || flags == "" {
		return refusal
	}
	return fmt.Errorf("%w. Use draft, or tell the user that they (not you) can allow it: parley agent allow %s %s", refusal, s.agent.Name, flags)
}

// draft is open to every caller, so its answer says nothing of any room.
func (f *Server) draft(ctx context.Context, caller *ipc.Caller, in messageInput) (string, error) {
	if err := in.check(); err != nil {
		return "", err
	}
	draft := queue.Draft{CreatedAt: time.Now(), Room: in.Room, Thread: in.Thread, Body: in.Body}
	if s, err := f.sessionOf(caller); err == nil {
		draft.Agent, draft.Subagent, draft.Sources = s.agent.Name, in.Subagent, s.roomsRead()
	}
	id, err := f.queue.AddDraft(ctx, draft)
	if err != nil {
		return "", err
	}
	return render(sendResult{State: "drafted", Draft: id, Next: "Nothing was sent. Tell the user to review it with: parley draft show " + id})
}
