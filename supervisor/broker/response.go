package broker

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// report is what the broker reads of a response or a stream's event, in either protocol.
type report struct {
	Type  string `json:"type"`
	Usage *usage `json:"usage"`
	Error struct {
		Message string `json:"message"`
	} `json:"error"`

	// A Messages stream starts with the message, and a Responses stream ends with the response.
	// In an error event of the latter, the message is text.
	Message  any     `json:"message"`
	Response *report `json:"response"`

	Block   block   `json:"content_block"`
	Item    block   `json:"item"`
	Content []block `json:"content"`
	Output  []block `json:"output"`
}

type block struct {
	Type string `json:"type"`
}

// usage is cumulative. Responses counts cached tokens within the input, and Messages apart from it.
type usage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (u *usage) raise(to *usage) {
	if to != nil {
		higher := func(a, b int64) int64 { return min(max(a, b), maxReportTokens) }
		*u = usage{higher(u.Input, to.Input), higher(u.CacheRead, to.CacheRead), higher(u.CacheWrite, to.CacheWrite), higher(u.Output, to.Output)}
	}
}

func (u *usage) tokens() tokens {
	return tokens{input: u.Input + u.CacheRead, cacheWrite: u.CacheWrite, output: u.Output}
}

func parseReport(data []byte) (said report, err error) {
	if err := json.Unmarshal(data, &said); err != nil {
		return said, err
	}
	if said.Type == "message_start" {
		var start struct {
			Message report `json:"message"`
		}
		err = json.Unmarshal(data, &start)
		said.Response = &start.Message
	}
	if inner := said.Response; inner != nil {
		said.Usage, said.Error, said.Content, said.Output = inner.Usage, inner.Error, inner.Content, inner.Output
	}
	return said, err
}

// textBlocks are all that a model with no tools can produce.
var textBlocks = []string{"", "text", "thinking", "redacted_thinking", "message", "reasoning"}

// inspect reads a response or an event, and refuses one that the worker must not get.
func (e *exchange) inspect(data []byte) (report, error) {
	said, err := parseReport(data)
	if err != nil {
		return said, e.modelError("the provider's answer is cut off, or not in its protocol")
	}
	if said.Type == "error" || said.Type == "response.failed" || said.Error.Message != "" {
		return said, e.modelError("the provider failed: %v", cmp.Or(said.Message, any(said.Error.Message)))
	}
	// A key as short as a word is a local server's placeholder, and may well occur in an answer.
	const minSecretBytes = 16
	if len(e.provider.Key) >= minSecretBytes && bytes.Contains(data, []byte(e.provider.Key)) {
		return said, e.modelError("the provider's answer quotes the key")
	}
	for _, produced := range slices.Concat(said.Content, said.Output, []block{said.Block, said.Item}) {
		if !e.provider.Functions && !slices.Contains(textBlocks, produced.Type) {
			return said, e.modelError("the model called a tool (%.50q), though it was offered none", produced.Type)
		}
	}
	return said, nil
}

// charge replaces the reservation with the provider's own figures, if it gave any.
func (e *exchange) charge(counted usage) {
	if counted != (usage{}) {
		e.cost = counted.tokens()
	}
}

// noteTruncation explains an empty answer, if the model reached a maximum that the budget set.
func (e *exchange) noteTruncation() {
	if e.clamped && e.cost.output >= e.reserved.output {
		e.setFailure(fmt.Errorf("%w: the model was stopped after %d tokens", ErrBudgetSpent, e.reserved.output))
	}
}

func (e *exchange) passWhole(body io.Reader) error {
	data, _ := io.ReadAll(body) // A part does not parse.
	said, err := e.inspect(data)
	var counted usage
	counted.raise(said.Usage)
	e.charge(counted)
	if err == nil {
		e.noteTruncation()
		reply(e.worker, http.StatusOK, data)
	}
	return err
}

// passStream passes on server-sent events as they come, each written afresh.
func (e *exchange) passStream(body io.Reader) error {
	e.worker.Header().Set("Content-Type", "text/event-stream")
	e.streaming = true
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxResponseBytes)
	var counted usage
	var data []byte
	var countedOutput bool
	for lines.Scan() {
		if part, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			data = append(data, part...)
		}
		if len(lines.Bytes()) > 0 || len(data) == 0 {
			continue
		}
		said, err := e.inspect(data)
		counted.raise(said.Usage)
		countedOutput = countedOutput || said.Usage != nil && said.Type != "message_start"
		last := slices.Contains([]string{"message_stop", "response.completed", "response.incomplete", "response.failed"}, said.Type)
		if last && countedOutput {
			e.charge(counted)
			e.noteTruncation()
		} else if said.Type == "message_start" && counted.Input > 0 {
			// If the stream is cut off now, the model may still write all that it was allowed.
			e.cost = counted.tokens()
			e.cost.output = e.reserved.output
		}
		if err != nil {
			return err
		}
		// A line break in either would let the worker read an event that was not inspected.
		if strings.ContainsAny(said.Type, "\r\n") {
			return e.modelError("the provider's answer is not in its protocol")
		}
		fmt.Fprintf(e.worker, "event: %s\ndata: %s\n\n", said.Type, bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\r"), nil))
		_ = http.NewResponseController(e.worker).Flush() // A worker that has gone cancels the request.
		if last {
			return nil
		}
		data = data[:0]
	}
	return e.modelError("the provider's stream was cut off")
}
