package broker

import (
	"bytes"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
)

func FuzzOnlyAVettedRequestLeaves(f *testing.F) {
	f.Add([]byte(`{"model": "dearer", "max_tokens": 2000, "thinking": {"budget_tokens": 1500}, "tools": [{"type": "web_search"}], "messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}]}`))
	f.Add([]byte(`{"input": [{"type": "function_call_output", "output": "x"}], "store": false, "metadata": {}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, d := range dialects {
			request, most, err := d.vet(body, Provider{Model: "ours"})
			if err != nil {
				continue
			}
			require.True(t, request["model"] == "ours" && request["tools"] == nil)
			require.True(t, most.output >= 1 && most.output <= maxReportTokens && most.input+most.cacheWrite > int64(len(spec.MustEncode(request))))
			for field := range request {
				require.True(t, field == "model" || d.forced[field] != nil || slices.Contains(d.passed, field), field)
			}
			d.limitOutput(request, most.output)
			if encoded := spec.MustEncode(request); len(encoded) < len(body) {
				_, _, err = d.vet(encoded, Provider{Model: "ours"})
				require.NoError(t, err, "what leaves would not pass the checks")
			}
		}
	})
}

func FuzzAWorkerGetsOnlyEventsThatWereInspected(f *testing.F) {
	f.Add("event: x\r\ndata: {\"type\": \"message_start\", \"message\": {\"usage\": {\"input_tokens\": 3}}}\r\n\r\n: comment\n\n" +
		"data: {\"type\": \"content_block_start\",\ndata: \"content_block\": {\"type\": \"text\"}}\n\ndata: {\"type\": \"message_stop\", \"usage\": {\"output_tokens\": 2}}\n\n")
	f.Add(`data: {"type": "ping\ndata: {\"content_block\": {\"type\": \"tool_use\"}}\n"}` + "\n\n")
	f.Add("data: {\r\"type\": \"ping\"}\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		worker := httptest.NewRecorder()
		e := &exchange{Broker: &Broker{}, worker: worker}
		_ = e.passStream(strings.NewReader(stream))
		require.True(t, e.cost.input >= 0 && e.cost.cacheWrite >= 0 && e.cost.output >= 0)
		// A lone carriage return ends a line too, for the worker.
		lines := bytes.Split(bytes.ReplaceAll(worker.Body.Bytes(), []byte("\r"), []byte("\n")), []byte("\n"))
		for ; len(lines) > 1; lines = lines[3:] {
			said, err := e.inspect(bytes.TrimPrefix(lines[1], []byte("data: ")))
			require.NoError(t, err)
			require.Equal(t, "event: "+said.Type, string(lines[0]))
			require.Empty(t, lines[2])
		}
	})
}
