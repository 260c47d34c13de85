package tasks

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/spec"
)

// A schema that led back to itself would overflow the validator's stack.
func FuzzASchemaThatIsTakenCanJudgeAnAnswer(f *testing.F) {
	f.Add([]byte(`{"properties": {"a": {"$ref": "#/$defs/b"}}, "$defs": {"b": {"anyOf": [{"pattern": "^x"}, {"items": {"multipleOf": 2}}]}}}`), []byte(`{"a": [4]}`))
	f.Add([]byte(`{"$ref": "#/$defs/b", "$defs": {"b": {"not": {"$ref": "#/$defs/b"}}}}`), []byte(`{}`))
	f.Add([]byte(`{"$schema": "http://json-schema.org/draft-07/schema#", "dependencies": {"a": {"const": {"$ref": "#"}}}, "allOf": [true]}`), []byte(`{"a": 1}`))
	f.Fuzz(func(t *testing.T, text, data []byte) {
		schema, err := compileSchema(text)
		var answer map[string]any
		if err != nil {
			require.NotEmpty(t, spec.CodeOf(err), err)
		} else if json.Unmarshal(data, &answer) == nil {
			require.Equal(t, schema.Validate(answer) == nil, schema.Validate(answer) == nil, "the verdict depends on the order of a map")
		}
	})
}
