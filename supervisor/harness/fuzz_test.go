package harness

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"parley/supervisor/broker"
	"parley/supervisor/sandbox"
)

type replies struct {
	bytes.Buffer
	io.Closer
}

// The dialogues read a string here. No program is run.
func FuzzAnAdaptersStreamMeansTheSameWithCRLF(f *testing.F) {
	f.Add(`{"type": "control_request", "request_id": "1"}` + "\n" + `{"type": "result", "result": "hi"}`)
	f.Add(`{"id": "initialize"}` + "\n" + `{"id": 4, "method": "ask"}` + "\n" + `{"method": "turn/completed", "params": {"turn": {"status": "completed"}}}`)
	f.Add(`{"type": "message_end", "message": {"role": "assistant", "content": [{"text": "\ud83d"}]}}` + "\n\n" + `{"type": "agent_end"}`)
	f.Add(`{"event": "result", "result": {"response": "hi"}}`)
	f.Fuzz(func(t *testing.T, output string) {
		for _, prepare := range []func(*worker) sandbox.Dialogue{prepareClaude, prepareCodex, preparePi, prepareAntigravity} {
			answer := func(output string) (string, bool) {
				w := &worker{turn: Turn{Messages: []Message{{Body: "hi"}}}, broker: &broker.Broker{}, provider: broker.Provider{Price: broker.DefaultPrice}}
				w.job.Env, w.job.Files = map[string]string{}, map[string]string{}
				var sent replies
				err := prepare(w)(&sent, strings.NewReader(output))
				for line := range bytes.Lines(sent.Bytes()) {
					require.True(t, jsontext.Value(line).IsValid(), "%s", line)
				}
				return w.answer.Body, err == nil
			}
			body, ok := answer(output)
			again, againOK := answer(strings.ReplaceAll(output, "\n", "\r\n"))
			require.True(t, body == again && ok == againOK)
		}
	})
}

func FuzzAProgramsAnswerIsItsFirstValue(f *testing.F) {
	f.Add("\ufeff{\n\"body\": \"hi\", \"task\": {\"state\": \"completed\", \"files\": [{\"name\": \"a\", \"text\": \"b\"}]}}")
	f.Fuzz(func(t *testing.T, output string) {
		w, longer := &worker{turn: Turn{Task: &Task{}}}, &worker{turn: Turn{Task: &Task{}}}
		if readExecAnswer(strings.NewReader(output), w) == nil {
			require.NoError(t, readExecAnswer(strings.NewReader(output+`{"body": "more"}`), longer))
			require.Equal(t, w.answer, longer.answer)
		}
	})
}

func FuzzAModelsReplyLosesOnlyItsMark(f *testing.F) {
	f.Add("**" + questionMark + "** Which one?")
	f.Add("```json\n{\"a\": 1}\n```")
	f.Fuzz(func(t *testing.T, reply string) {
		body, state := stateOf(reply)
		require.Contains(t, reply, body)
		require.Equal(t, state == completed, body == reply)
		if value := objectIn(reply); value != nil {
			require.Contains(t, reply, string(value))
			require.NoError(t, json.Unmarshal(value, new(map[string]jsontext.Value)))
		}
	})
}
