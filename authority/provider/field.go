package provider

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

const (
	maxLineRunes = 900 // fits a mail header
	maxValues    = 100
)

// Field is something that a call supplies.
type Field struct {
	Type     string   `toml:"type"`
	List     bool     `toml:"list"`
	Optional bool     `toml:"optional"`
	Default  string   `toml:"default"`
	OneOf    []string `toml:"one_of"`
}

// fieldType admits one spelling of each value, and none that a service could read as two.
type fieldType struct {
	expected string
	bare     bool // JSON has it without quotes
	admits   func(string) bool
}

var (
	nameForm  = spec.Pattern(`^[A-Za-z0-9_.@+=#-]{1,256}$`)
	emailForm = spec.Pattern(`^[A-Za-z0-9_'+-]+(\.[A-Za-z0-9_'+-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$`)
)

var fieldTypes = map[string]fieldType{
	"name": {"a name of letters, digits and _ . @ + = # -, with no slash", false, func(text string) bool {
		return nameForm().MatchString(text) && strings.Trim(text, ".") != ""
	}},
	"email": {"one plain address, such as dana@example.com", false, func(text string) bool { return len(text) <= 254 && emailForm().MatchString(text) }},
	"integer": {"a whole number, with no quotes, sign or fraction", true, func(text string) bool {
		number, err := strconv.ParseUint(text, 10, 53)
		return err == nil && strconv.FormatUint(number, 10) == text
	}},
	"boolean": {"true or false, with no quotes", true, func(text string) bool { return text == "true" || text == "false" }},
	"time": {"a time with its zone, such as 2030-01-31T15:00:00Z", false, func(text string) bool {
		_, err := time.Parse(time.RFC3339, text)
		return err == nil
	}},
	"line": {fmt.Sprintf("one line of at most %d characters", maxLineRunes), false, func(text string) bool { return spec.CheckLine("", text, maxLineRunes) == nil }},
	"text": {fmt.Sprintf("text of at most %d bytes", spec.MaxBodyBytes), false, func(text string) bool { return len(text) <= spec.MaxBodyBytes }},
	"json": {"a JSON value", true, func(text string) bool { return jsontext.Value(text).IsValid() }},
}

// texts returns the values that a call gives the field. A list of one may be given as that one.
// An error never quotes a value, which may be content.
func (f Field) texts(given jsontext.Value) (texts []string, err error) {
	kind, values := fieldTypes[f.Type], []jsontext.Value{given}
	if f.List && given.Kind() == '[' {
		if err := json.Unmarshal(given, &values); err != nil || len(values) == 0 || len(values) > maxValues {
			return nil, fmt.Errorf("must list 1 to %d values", maxValues)
		}
	}
	for _, value := range values {
		text := string(value)
		if !kind.bare && (value.Kind() != '"' || json.Unmarshal(value, &text) != nil) || !kind.admits(text) {
			return nil, fmt.Errorf("must be %s", kind.expected)
		}
		if len(f.OneOf) > 0 && !slices.Contains(f.OneOf, text) {
			return nil, fmt.Errorf("must be one of %s", strings.Join(f.OneOf, ", "))
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// encode returns the JSON for one of the field's values.
func (f Field) encode(text string) jsontext.Value {
	if fieldTypes[f.Type].bare {
		return jsontext.Value(text)
	}
	return spec.MustEncode(text)
}
