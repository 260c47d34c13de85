package foreground

import (
	"context"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/ipc"
)

var (
	readMeetingTool = ipc.Operation[meetingInput, string]{Name: "read_meeting"}
	contributeTool  = ipc.Operation[contributionInput, string]{Name: "contribute"}
)

type meetingInput struct {
	Room string `json:"room" jsonschema:"The meeting's name or ID."`
	From int    `json:"from,omitzero" jsonschema:"The from of the previous result, for what follows."`
}

type contributionInput struct {
	Room     string       `json:"room" jsonschema:"The meeting's name or ID."`
	Round    spec.EventID `json:"round" jsonschema:"The open_round of read_meeting."`
	Body     string       `json:"body" jsonschema:"One idea, in Markdown."`
	Subagent string       `json:"subagent,omitzero" jsonschema:"If you are a subagent, your name in lower-case letters, digits and dashes."`
}

// meetingPage leaves out the meeting's link, which is a way into its lobby.
type meetingPage struct {
	Notice    string         `json:"notice"`
	Item      int            `json:"current_item,omitzero"`
	Floor     spec.FloorMode `json:"floor"`
	OpenRound spec.EventID   `json:"open_round,omitzero"`
	Prompt    string         `json:"untrusted_prompt,omitzero"`
	Minutes   string         `json:"untrusted_minutes"`
	From      int            `json:"from,omitzero"`
}

func (s *session) readMeeting(ctx context.Context, in meetingInput) (string, error) {
	room, err := s.findRoom(ctx, in.Room)
	if err != nil {
		return "", err
	}
	meeting, err := sdk.Call(ctx, s.client, spec.GetMeeting, &spec.InRoom{Room: room})
	if err != nil {
		return "", err
	}
	minutes, err := sdk.Call(ctx, s.client, spec.GetMinutes, &spec.InRoom{Room: room})
	if err != nil {
		return "", err
	}
	s.noteRead(room)
	page := meetingPage{Notice: untrustedNotice, Item: meeting.Item, Floor: meeting.Floor.Mode}
	for _, round := range meeting.Rounds {
		if round.Open {
			page.OpenRound, page.Prompt = round.EventID, round.Prompt
		}
	}
	if page.Minutes, page.From, err = pageOf(minutes.Text, in.From); err != nil {
		return "", err
	}
	return render(page)
}

func (s *session) contribute(ctx context.Context, in contributionInput) (string, error) {
	message := messageInput{Room: in.Room, Body: in.Body, Subagent: in.Subagent}
	if err := message.check(); err != nil {
		return "", err
	}
	if in.Round.Seq() < 1 || spec.CheckLine("round", string(in.Round), maxNameRunes) != nil {
		return "", spec.Errorf(spec.InvalidRequest, "round is not the open_round of %s", readMeetingTool.Name)
	}
	room, err := s.findRoom(ctx, in.Room)
	if err != nil {
		return "", err
	}
	return s.submit(ctx, room, message, sdk.NewSubmission(spec.RoundContribution, spec.Refs{Target: in.Round}, spec.TextContent{Body: in.Body}))
}
