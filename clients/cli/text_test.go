package cli

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/rivo/uniseg"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"parley/spec"
)

var hostileText = rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.SampledFrom([]rune("\x1b\x7f\u009b\u202e\u2066\u2028\r\n\t \\\"日"))))

func TestInertTextHasNoControlsAndJSONKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostileText.Draw(t, "text")
		line := inert(text + "\x9b")
		require.True(t, utf8.ValidString(line))
		require.False(t, strings.ContainsFunc(line, spec.IsControl))

		data, back := inertJSON(spec.MustEncode(text)), ""
		require.False(t, strings.ContainsFunc(string(data), spec.IsControl))
		require.NoError(t, json.Unmarshal(data, &back))
		require.Equal(t, text, back)
	})
}

func TestCutLosesNothingAndFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line, columns := inert(hostileText.Draw(t, "text")), rapid.IntRange(1, 20).Draw(t, "columns")
		head, rest := cut(line, columns)
		require.Equal(t, line, head+rest)
		require.Equal(t, line == "", head == "")
		require.True(t, uniseg.StringWidth(head) <= columns || uniseg.GraphemeClusterCount(head) == 1)
	})
}

func TestOnlyUnambiguousMomentsAreRead(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for text, want := range map[string]string{
		"2031-12-31":                  "2031-12-30T23:00:00Z",
		" 2031-07-01 14:30 ":          "2031-07-01T12:30:00Z",
		"2031-07-01T14:30:05":         "2031-07-01T12:30:05Z",
		"2031-07-01T14:30Z":           "2031-07-01T14:30:00Z",
		"2031-10-26T02:30:00.5+01:00": "2031-10-26T01:30:00.5Z",
		"2031-10-26 02:30":            "the clocks change", // happens twice
		"2031-03-30 02:30":            "the clocks change", // never happens
		"01/02/2031":                  "is not a date",
		"31-01-02":                    "is not a date",
		"2031-02-30":                  "is not a date",
	} {
		if got, err := parseMoment(text, berlin); err != nil {
			require.ErrorContains(t, err, want, text)
		} else {
			require.Equal(t, want, got.UTC().Format(time.RFC3339Nano), text)
		}
	}
}
