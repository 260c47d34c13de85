package foreground

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"parley/spec"
	"parley/supervisor/ipc"
)

// Tool is an operation as a model is offered it. Its output is the text that
// the model gets, so every binding behaves alike.
type Tool struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Parameters  *jsonschema.Schema `json:"parameters"`
	// Harmless is for harnesses that ask before other calls. Reading is not: it
	// brings others' text in, and narrows where the session may send.
	Harmless bool `json:"-"`
}

// The tools' operations.
var (
	listTool   = ipc.Operation[spec.Empty, string]{Name: "list_rooms"}
	readTool   = ipc.Operation[readInput, string]{Name: "read"}
	searchTool = ipc.Operation[searchInput, string]{Name: "search"}
	sendTool   = ipc.Operation[messageInput, string]{Name: "send"}
	draftTool  = ipc.Operation[messageInput, string]{Name: "draft"}
)

type readInput struct {
	Room   string       `json:"room" jsonschema:"The room's name or ID."`
	Thread spec.EventID `json:"thread,omitzero" jsonschema:"Only the replies under this event ID."`
	Before int64        `json:"before,omitzero" jsonschema:"The before of the previous page, for older messages."`
	Limit  int          `json:"limit,omitzero" jsonschema:"How many events to go back, up to 100. By default, 30."`
}

type searchInput struct {
	Query string `json:"query" jsonschema:"Words that must all occur. Double quotes keep a phrase together."`
	Room  string `json:"room,omitzero" jsonschema:"The room's name or ID. Without it, every room is searched and counts as read."`
	Page  string `json:"page,omitzero" jsonschema:"The page of the previous result, for older matches."`
}

type messageInput struct {
	Room     string       `json:"room" jsonschema:"The room's name or ID."`
	Body     string       `json:"body" jsonschema:"Markdown, in which @handle is a mention."`
	Thread   spec.EventID `json:"thread,omitzero" jsonschema:"The event ID of the thread's first message."`
	Subagent string       `json:"subagent,omitzero" jsonschema:"If you are a subagent, your name in lower-case letters, digits and dashes."`
}

// Tools lists all that a foreground model can do.
func Tools() []Tool {
	const (
		onRequest = " Use it only when the user asks."
		confined  = " Afterwards, this session can send to another room only if the owner has allowed that."
	)
	return []Tool{
		describe(listTool, true, "List the Parley chat rooms that this agent is in, with their unread counts."),
		describe(readTool, false, "Read the latest messages of a Parley room or thread."+onRequest+confined),
		describe(searchTool, false, "Search Parley messages, the newest first."+onRequest+confined),
		describe(sendTool, false, "Send a message to a Parley room, as this agent. Its members see it at once."+onRequest),
		describe(readFileTool, false, "Read a text file that a Parley message carries, once its scan has released it."+onRequest+confined),
		describe(sendFileTool, false, "Send text to a Parley room as a file, as this agent."+onRequest),
		describe(readMeetingTool, false, "Read a Parley meeting's agenda, its minutes so far, and the prompt of its open brainstorm round."+onRequest+confined),
		describe(contributeTool, false, "Add an idea to a Parley meeting's open brainstorm round, as this agent. Others see it when the round closes."+onRequest),
		describe(listOutsideTool, true, "List the A2A agents outside the organization that a Parley room may ask."),
		describe(askOutsideTool, false, "Send a question from a Parley room to an A2A agent outside the organization."+onRequest),
		describe(readAnswerTool, false, "Wait a while for an outside agent's answer, and read it. It is unverified."+confined),
		describe(assignTaskTool, false, "Assign a Parley task to a person or an agent, and go on without waiting for it."+onRequest),
		describe(askAndWaitTool, false, "Ask a person or an agent in Parley for an answer, and wait a while for it."+onRequest+confined),
		describe(listTasksTool, true, "List the Parley tasks that this agent has assigned or been given, without their texts."),
		describe(showTaskTool, false, "Show where a Parley task stands and who asserted each fact, with its result or question if this agent assigned it."+confined),
		describe(replyTaskTool, false, "Answer the question of the recipient of a Parley task that this agent assigned."),
		describe(draftTool, false, "Save a Parley message for the user to review and send as themselves. It works where send is refused."),
	}
}

func describe[In any](operation ipc.Operation[In, string], harmless bool, description string) Tool {
	parameters, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err)
	}
	if parameters.Properties == nil { // Some models' APIs insist on it.
		parameters.Properties = map[string]*jsonschema.Schema{}
	}
	return Tool{operation.Name, description, parameters, harmless}
}

// render escapes angle brackets too, so that what others wrote can end neither
// its JSON string nor a tag that a harness has put around it.
func render(result any) (string, error) {
	text, err := json.Marshal(result, jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))
	return string(text), err
}
