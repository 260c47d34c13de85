package broker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"parley/spec"
)

type object = map[string]any

// DefaultOutputTokens is the maximum of a request that names none.
const DefaultOutputTokens = 16_384

const (
	// overheadTokens covers what a provider adds to a prompt, such as its words about tools.
	overheadTokens = 1024
	// minThinkingTokens is the smallest thinking budget that the Messages protocol accepts.
	minThinkingTokens = 1024
)

// A dialect is what differs between the protocols. Its lists say what is allowed,
// so that a feature which a provider adds later stays out.
type dialect struct {
	defaultURL, defaultModel string
	path                     string
	authorize                func(header http.Header, key string)

	passed      []string // fields that go on; other fields are dropped
	refused     []string // fields that would change the meaning if they were dropped
	forced      object
	prompt      []string // fields that hold blocks
	blocks      []string // the types of block allowed
	functions   []string // the types of a tool that the worker runs
	outputField string
}

var dialects = map[Protocol]dialect{
	Anthropic: {
		defaultURL: "https://api.anthropic.com", defaultModel: "claude-sonnet-4-6", path: "/v1/messages",
		authorize: func(header http.Header, key string) {
			header.Set("X-Api-Key", key)
			header.Set("Anthropic-Version", "2023-06-01")
		},
		passed: []string{
			"messages", "system", "stream", "stop_sequences", "temperature", "top_k", "top_p", "thinking", "output_config",
			"cache_control", "tools", "tool_choice",
		},
		refused:     []string{"mcp_servers", "container"},
		prompt:      []string{"messages", "system"},
		blocks:      []string{"", "text", "thinking", "redacted_thinking", "tool_use", "tool_result"},
		functions:   []string{"", "custom"},
		outputField: "max_tokens",
	},
	OpenAI: {
		defaultURL: "https://api.openai.com", defaultModel: "gpt-5.5", path: "/v1/responses",
		authorize: func(header http.Header, key string) { header.Set("Authorization", "Bearer "+key) },
		passed: []string{
			"input", "instructions", "stream", "temperature", "top_p", "reasoning", "text", "include",
			"tools", "tool_choice", "parallel_tool_calls",
		},
		refused: []string{"previous_response_id", "conversation", "prompt", "background", "store"},
		forced:  object{"store": false}, // The provider's default is to keep every response.
		prompt:  []string{"input", "instructions"},
		blocks: []string{
			"", "message", "input_text", "output_text", "refusal", "reasoning", "summary_text", "reasoning_text",
			"function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output",
		},
		functions:   []string{"function", "custom"},
		outputField: "max_output_tokens",
	},
}

// vet builds the request for the provider from a worker's, and says the most that it could consume.
// What leaves is encoded afresh, so the provider cannot read it otherwise than the checks did.
func (d dialect) vet(body []byte, provider Provider) (request object, most tokens, err error) {
	if err := spec.Decode(body, &request); err != nil {
		return nil, most, err
	} else if request == nil {
		return nil, most, errors.New("the request is not an object")
	}
	for _, field := range d.refused {
		if isSet(request[field]) {
			return nil, most, fmt.Errorf("%s is not allowed: each request stands alone, and the provider keeps and fetches nothing", field)
		}
	}
	for _, field := range d.prompt {
		if err := d.checkBlocks(request[field]); err != nil {
			return nil, most, err
		}
	}
	if !provider.Functions {
		delete(request, "tools")
		delete(request, "tool_choice")
		delete(request, "parallel_tool_calls")
	}
	if err := d.checkTools(request); err != nil {
		return nil, most, err
	}
	most.output = DefaultOutputTokens
	if asked := request[d.outputField]; asked != nil {
		number, _ := asked.(float64)
		if most.output = int64(min(number, maxReportTokens)); most.output < 1 {
			return nil, most, fmt.Errorf("%s must be a positive number", d.outputField)
		}
	}

	maps.DeleteFunc(request, func(field string, _ any) bool { return !slices.Contains(d.passed, field) })
	maps.Copy(request, d.forced)
	request["model"] = provider.Model

	// No token of text is shorter than a byte.
	encoded := spec.MustEncode(request)
	most.input = int64(len(encoded)) + overheadTokens
	if bytes.Contains(encoded, []byte(`"cache_control":`)) {
		most.input, most.cacheWrite = 0, most.input
	}
	return request, most, nil
}

func isSet(value any) bool {
	if list, ok := value.([]any); ok {
		return len(list) > 0
	}
	return value != nil && value != false && value != ""
}

// checkBlocks allows only text. An image or a file may be a URL, and even when
// it is not, its size does not bound its tokens.
func (d dialect) checkBlocks(value any) error {
	switch value := value.(type) {
	case []any:
		for _, block := range value {
			if err := d.checkBlocks(block); err != nil {
				return err
			}
		}
	case object:
		kind := typeOf(value)
		// An item with only an ID, or reasoning without its content, refers to a stored one.
		stored := kind == "" && value["content"] == nil || kind == "reasoning" && !isSet(value["encrypted_content"])
		if stored {
			return errors.New("a reference to a stored item is not allowed")
		} else if !slices.Contains(d.blocks, kind) {
			return fmt.Errorf("content of type %.100q is not allowed: only text is", kind)
		}
		return cmp.Or(d.checkBlocks(value["content"]), d.checkBlocks(value["output"]), d.checkBlocks(value["summary"]))
	}
	return nil
}

func (d dialect) checkTools(request object) error {
	tools, ok := request["tools"].([]any)
	if !ok && request["tools"] != nil {
		return errors.New("tools must be a list")
	}
	for _, tool := range tools {
		if kind := typeOf(tool); !slices.Contains(d.functions, kind) {
			return fmt.Errorf("a tool of type %.100q is not allowed: the provider may run nothing", kind)
		}
	}
	if choice, ok := request["tool_choice"].(object); ok {
		if kind := typeOf(choice); !slices.Contains([]string{"auto", "any", "none", "tool", "function", "custom"}, kind) {
			return fmt.Errorf("a tool_choice of type %.100q is not allowed", kind)
		}
	}
	return nil
}

func typeOf(value any) string {
	block, ok := value.(object)
	switch {
	case !ok:
		return fmt.Sprintf("%T", value)
	case block["type"] == nil:
		return ""
	}
	return fmt.Sprint(block["type"])
}

// limitOutput sets the most that the model may write, which a thinking budget must stay below.
func (d dialect) limitOutput(request object, limit int64) {
	request[d.outputField] = limit
	thinking, _ := request["thinking"].(object)
	if budget, ok := thinking["budget_tokens"].(float64); ok && budget >= float64(limit) {
		if thinking["budget_tokens"] = limit / 2; limit/2 < minThinkingTokens {
			delete(request, "thinking")
		}
	}
}
