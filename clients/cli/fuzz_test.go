package cli

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"parley/spec"
)

func FuzzAMomentIsTheOneThatWasTyped(f *testing.F) {
	for _, text := range []string{"2031-12-31", "2031-03-30 02:30", "2031-10-26T01:59:59", " 2031-12-31T14:30+01:00", "0001-01-01T00:00Z"} {
		f.Add(text, uint8(0))
	}
	var zones []*time.Location
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		require.NoError(f, err)
		zones = append(zones, zone)
	}
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		zone := zones[int(which)%len(zones)]
		if moment, err := parseMoment(text, zone); err == nil {
			require.Equal(t, strings.TrimSpace(text)[:len(time.DateOnly)], moment.Format(time.DateOnly))
			require.False(t, moment.IsZero(), "it would be taken for no time at all")
		}
	})
}

func FuzzAgesAndAmountsReadBack(f *testing.F) {
	for _, text := range []string{"90d", " 7 Years", "forever", "$0.000001", "12.5"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if seconds, err := parseAge(text); err == nil && seconds != 0 {
			again, err := parseAge(spec.AgeText(seconds))
			require.NoError(t, err)
			require.Equal(t, seconds, again)
		} else if err == nil {
			require.Contains(t, strings.ToLower(text), "forever")
		}
		micros := parseDollars(text)
		require.Equal(t, micros, parseDollars(dollars(micros)))
	})
}

func FuzzTextCannotControlATerminal(f *testing.F) {
	f.Add("a\x1b[2J\u202e\u009b\xff 👩‍👩‍👧 b", uint8(3))
	f.Fuzz(func(t *testing.T, text string, columns uint8) {
		line := inert(text)
		require.True(t, utf8.ValidString(line) && !strings.ContainsFunc(line, spec.IsControl))
		head, rest := cut(line, int(columns))
		require.True(t, head+rest == line && (head != "" || line == "") && utf8.ValidString(head))
		if encoded, err := jsontext.AppendQuote(nil, text); err == nil {
			var again string
			require.False(t, strings.ContainsFunc(string(inertJSON(encoded)), spec.IsControl))
			require.NoError(t, json.Unmarshal(inertJSON(encoded), &again))
			require.Equal(t, text, again)
		}
	})
}

func FuzzEveryLineOfInputIsSentOnce(f *testing.F) {
	f.Add("\ufeffone\r\n\n  \ntwo")
	f.Fuzz(func(t *testing.T, input string) {
		var got, want []string
		for line := range readLines(t.Context(), strings.NewReader(input)) {
			if line.err != nil {
				return
			}
			got = append(got, line.text)
		}
		for line := range strings.SplitSeq(strings.TrimPrefix(input, byteOrderMark), "\n") {
			if strings.TrimSpace(line) != "" {
				want = append(want, strings.TrimSuffix(line, "\r"))
			}
		}
		require.Equal(t, want, got)
	})
}
