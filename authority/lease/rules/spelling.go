package rules

import (
	"encoding/hex"
	"html"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"parley/spec"
)

// The guard cannot know which spellings a service takes for the same thing. So what
// allows is exact, and what denies is generous, and applies whenever it cannot be sure.

const (
	maxFilteredBytes = 16 << 10
	maxEncodings     = 4
)

var (
	percentEscapes = spec.Pattern(`(%[0-9a-fA-F]{2})+`)
	punycodeLabel  = spec.Pattern(`xn--[a-z0-9-]{1,59}`)
	separators     = strings.NewReplacer(`\`, "/", "。", ".")
	addressTag     = spec.Pattern(`\+[^@\s,;]*@|"@`)
)

// admits reports whether a constraint of an allow has a value.
func (k constraint) admits(value string) bool {
	if k.under == nil {
		_, found := slices.BinarySearch(k.values, value)
		return found
	}
	text := textOf(value)
	rest, below := strings.CutPrefix(text, *k.under+"/")
	return value[0] == '"' && (text == *k.under || below && descends(rest))
}

// descends reports whether a relative path can lead nowhere but down, however it is decoded or split.
func descends(relative string) bool {
	relative = norm.NFKC.String(html.UnescapeString(relative))
	return !strings.ContainsAny(relative, `\%?#;`) &&
		!strings.ContainsFunc(relative, func(r rune) bool { return invisible(r) || !unicode.IsPrint(r) }) &&
		!slices.ContainsFunc(strings.Split(strings.TrimSuffix(relative, "/"), "/"), func(segment string) bool {
			return relative != "" && (segment == "" || strings.TrimRight(segment, " .,:|") != segment)
		})
}

// picks reports whether a filter is about an action.
func (r rule) picks(action string) bool {
	action = strings.ToLower(action)
	prefix, open := strings.CutSuffix(r.action, "*")
	return action == r.action || open && strings.HasPrefix(action, prefix)
}

// catches reports whether a filter applies to a request, and names a field that it could not read.
func (r rule) catches(request *Request) (applies bool, unread string) {
	if !r.picks(request.Action) {
		return false, ""
	}
	for _, k := range r.constraints {
		if haystack := request.haystack(k.field); haystack == nil {
			unread = k.name
		} else if !slices.ContainsFunc(k.needles, func(needle string) bool { return mentions(*haystack, needle) }) {
			return false, ""
		}
	}
	return true, unread
}

// haystack returns every reading of a field's values, a line each.
func (r *Request) haystack(f field) *string {
	if known, ok := r.haystacks[f.name]; ok {
		return known
	}
	r.haystacks[f.name] = nil
	values, clear := f.in(r.tree)
	if !clear || len(strings.Join(values, "")) > maxFilteredBytes {
		return nil
	}
	var readings []string
	for _, value := range values {
		text, settled := decoded(textOf(value))
		if !settled || strings.TrimSpace(text) == "" {
			return nil
		}
		closed := strings.Map(dropping(func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), text)
		readings = append(readings, text, path.Clean(text), path.Clean(closed), addressTag().ReplaceAllString(text, "@"), asNumber(closed))
	}
	r.haystacks[f.name] = new(strings.Join(readings, "\n"))
	return r.haystacks[f.name]
}

func needlesOf(text string) []string {
	if text, _ = decoded(text); text == "" {
		return []string{""}
	}
	return slices.Compact([]string{strings.Trim(path.Clean(text), "/ "), asNumber(text)})
}

// decoded undoes escapes, case and Unicode's variants. It has not settled if there are too many layers.
func decoded(text string) (_ string, settled bool) {
	for range maxEncodings {
		before := text
		text = percentEscapes().ReplaceAllStringFunc(text, func(escapes string) string {
			raw, _ := hex.DecodeString(strings.ReplaceAll(escapes, "%", ""))
			return string(raw)
		})
		if !utf8.ValidString(text) { // Another character set, or an overlong form.
			return text, false
		}
		text = punycodeLabel().ReplaceAllStringFunc(folded(html.UnescapeString(text)), func(label string) string {
			label, _ = idna.ToUnicode(label)
			return label
		})
		if text = separators.Replace(text); text == before {
			return text, true
		}
	}
	return text, false
}

// folded goes through upper case, as services do that take the dotless ı for an i.
func folded(text string) string {
	text = norm.NFKC.String(strings.Map(dropping(invisible), text))
	return cases.Fold().String(strings.ToLower(strings.ToUpper(text)))
}

// bareName is equal for two names that a lenient service could take for one: Attendee, attendees[].
func bareName(name string) string {
	name, _ = decoded(name)
	return strings.TrimSuffix(strings.Map(dropping(func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), name), "s")
}

func invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func dropping(unwanted func(rune) bool) func(rune) rune {
	return func(r rune) rune {
		if unwanted(r) {
			return -1
		}
		return r
	}
}

func asNumber(text string) string {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64)
	} else if whole, err := strconv.ParseInt(text, 0, 64); err == nil {
		return strconv.FormatInt(whole, 10)
	}
	return text
}

// mentions reports whether needle is in haystack, other than as part of a longer word.
func mentions(haystack, needle string) bool {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' }
	for from := 0; needle != ""; from++ {
		at := strings.Index(haystack[from:], needle)
		if at < 0 {
			return false
		}
		from += at
		before, after := strings.TrimSuffix(haystack[:from], "."), haystack[from+len(needle):]
		if !inWord(utf8.DecodeLastRuneInString(before)) && !inWord(utf8.DecodeRuneInString(after)) {
			break
		}
	}
	return true
}
